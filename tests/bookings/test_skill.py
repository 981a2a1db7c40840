import asyncio
import os
import re
import subprocess
from functools import partial

import pytest
import skills_ref

from domo_contracts.assignments import Verb
from tests.cli.stacks import Domo, environment
from tests.support.edge import operations
from tests.support.nginx import behind_nginx
from tests.support.repositories import git


@pytest.mark.slow
async def test_the_served_skills_examples_land_work_through_the_documented_proxy(world, remote_agent, tmp_path):
    remote = await world.add_project(min_docs=["plan", "roadmap", "progress"])
    agent = await remote_agent("newcomer", projects=["shop"])
    queue = await world.operator.start("Greet the reader.", role="free", cap=1)
    home = tmp_path / "elsewhere"
    home.mkdir()

    async with behind_nginx("deploy.md", world.door_url, "door.test", tmp_path / "nginx") as url:
        await world.restart("door", door_url=url)
        resolve, certificate = f"{url.removeprefix('https://')}:127.0.0.1", tmp_path / "nginx/fullchain.pem"
        (home / ".curlrc").write_text(f'resolve = "{resolve}"\ncacert = "{certificate}"\n')
        (home / ".gitconfig").write_text(f"[http]\ncurloptResolve = {resolve}\nsslCAInfo = {certificate}\n")
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "GIT_CONFIG_NOSYSTEM": "1", "DOMO_TOKEN": agent.token}
        run = partial(asyncio.to_thread, subprocess.run, cwd=home, env=env, capture_output=True, text=True)
        skill = (await run(["curl", "--fail", f"{url}/SKILL.md"], check=True)).stdout
        examples = re.findall(r"^```sh\n(.*?)^```", skill, re.DOTALL | re.MULTILINE)
        assert len(examples) == skill.count("```") // 2
        done = await run(["sh", "-euc", "".join(examples)])

    assert done.returncode == 0, done.stdout + done.stderr
    assert agent.token not in done.stdout + done.stderr + next(home.glob("*/.git/config")).read_text()
    await world.operator.until(queue, reason="confirm")
    await world.operator.post(f"/queues/{queue}/land")
    await world.operator.until(queue, outcome="landed")
    assert git(remote, "show", "main:hello.txt") == "Hello."
    assert [one["title"] for one in await world.operator.items("/queues", state="proposed")] == ["Test the greeting"]


async def test_the_installed_skill_is_valid_and_tells_of_every_verb_and_error(door, wiring, tmp_path):
    url = f"http://127.0.0.1:{wiring.options.door_port}"
    homes = {"HOME": str(tmp_path), "CLAUDE_CONFIG_DIR": "", "CODEX_HOME": "", "HERMES_HOME": str(tmp_path / "h")}
    domo = partial(asyncio.to_thread, Domo(environment(tmp_path, DOMO_DOOR=url, **homes)))
    (tmp_path / ".codex").mkdir()
    await domo("skill", "install")
    assert list(tmp_path.glob("*/skills/*/*")) == [tmp_path / ".codex/skills/maggiordomo/SKILL.md"]
    await domo("skill", "install", "claude", "Hermes")

    for home in (".claude", ".codex", "h"):
        assert skills_ref.validate(tmp_path / home / "skills/maggiordomo") == []
    skill = (tmp_path / "h/skills/maggiordomo/SKILL.md").read_text()
    assert (len(skill.splitlines()) < 200, f"{url}/api/v1" in skill, "{{" in skill) == (True, True, False)
    verbs = {operation["operationId"]: operation for _, path, operation in await operations(door) if "/api/" in path}
    assert set(verbs) == set(Verb)
    del verbs[Verb.QUEUES], verbs[Verb.QUEUE]
    codes = {
        code for verb in verbs.values() for reply in verb["responses"].values() for code in reply.get("x-codes", ())
    }
    assert [word for word in (*verbs, *codes) if f"`{word}`" not in skill] == []
