"""Work to put through a stack. The stack is shared, so each test names a project of its own."""

import json

from tests.doubles.model_server import KEY_VARIABLE
from tests.support.repositories import bare_remote, git
from tests.support.waiting import eventually

_WAITER = """
name=$(grep -o 'Make [a-z0-9]*' | tail -1 | cut -c6-)
domo-door note Waiting.
until curl -fso /dev/null -H "Authorization: Bearer $DOMO_TOKEN" $DOMO_DOOR/api/v1/documents/go-$name; do sleep 1; done
echo $name > $name; git add $name; git commit -qm "Add $name" || true
echo Added $name.
"""

_TRIES = """
import json, subprocess, sys
outcomes = {}
for name, command in json.loads(sys.argv[1]).items():
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    outcomes[name] = done.returncode and done.stderr[-150:]
print(json.dumps(outcomes))
"""


def committing(name):
    return f"echo {name} > {name} && git add {name} && git commit -qm 'Add {name}'"


async def add_cli(operator, name, harness, model):
    """With no command: it is the image's own binary."""
    await operator.put(f"/secrets/{name}", value=model.key)
    await operator.post(
        "/agents", name=name, harness=harness, base_url=model.url, secrets={KEY_VARIABLE[harness]: name}
    )


async def attempt(operator, project, commands, **end):
    """A worker runs each. Returns 0 for those that succeeded, and the end of the error for the others."""
    await operator.post(
        "/agents", name=project, harness="command", command=["python3", "-c", _TRIES, json.dumps(commands)]
    )
    found = await operator.until(await operator.start("Work.", project=project, agent=project), **end)
    return json.loads(found["steps"][0]["brief"])


async def enforces_hosts(operator):
    """What each sandbox says of itself."""
    return {
        sandbox["name"]: next(each["enforced"] for each in sandbox["cage"]["protections"] if each["name"] == "hosts")
        for sandbox in await operator.items("/sandboxes")
    }


class Shop:
    """A project whose agent, told "Make NAME.", waits for `release(NAME)` and then commits a file of that name."""

    def __init__(self, server, name):
        self._server = server
        self.name = name
        self.remote = bare_remote(server.repositories / f"{name}.git")

    async def open(self):
        operator = self._server.operator
        await operator.post("/agents", name=self.name, harness="command", command=["sh", "-ec", _WAITER])
        await operator.post(
            "/projects", name=self.name, repo=str(self.remote), check="true", landing="auto", min_docs=[]
        )
        return self

    async def start(self, *names):
        steps = [f"Make {name}." for name in names]
        return await self._server.operator.start(*steps, project=self.name, agent=self.name, cap=len(steps))

    async def waiting(self, queue, step=0):
        """The sandbox on which that step waits."""

        async def noted():
            return (await self._server.operator.queue(queue))["steps"][step]["notes"]

        await eventually(noted)
        return (await self._server.operator.items("/runs", queue=queue, state="running"))[0]["sandbox"]

    async def release(self, name):
        await self._server.operator.put(f"/projects/{self.name}/documents/go-{name}", text="Go.")

    async def landed_once(self, queue):
        operator = self._server.operator
        landed = await operator.until(queue, outcome="landed", within=180)
        steps = len(landed["steps"])
        assert (landed["steps_used"], {step["state"] for step in landed["steps"]}) == (landed["steps_cap"], {"done"})
        types = await operator.event_types(queue)
        assert [types.count(kind) for kind in ("step.delivered", "step.reviewed", "queue.closed")] == [steps, steps, 1]

    def added(self):
        """The names on the base branch, oldest first, as often as each was committed."""
        subjects = git(self.remote, "log", "--reverse", "--format=%s", "main").split("\n")
        return [subject.removeprefix("Add ") for subject in subjects[1:]]
