"""The sample project, which needs no key."""

from contextlib import suppress

from domo_contracts.agents import ADD_AGENT, GET_AGENT, Harness, NewAgent
from domo_contracts.errors import NameTaken, NotFound
from domo_contracts.projects import ADD_PROJECT, GET_PROJECT, NewProject
from domo_contracts.queues import LIST_QUEUES, PROPOSE_QUEUE, NewQueue, Queue, QueueQuery, QueueState
from domo_contracts.repositories import MAKE_SAMPLE
from domo_contracts.values import ByName, Nothing
from domo_gateway.access import OperatorRoute
from domo_runtime import sample
from domo_runtime.web.bodies import NoFields
from domo_runtime.web.routing import Api, Ask, Asker

api = Api("sample", OperatorRoute)


@api.route("POST", "/sample", MAKE_SAMPLE, ADD_AGENT, ADD_PROJECT, PROPOSE_QUEUE, status=201)
async def propose_sample(ask: Ask, body: NoFields) -> Queue:
    """Proposes the sample's queue, and adds its project and its agent if need be. One that is not closed is reused."""
    repo = (await ask(MAKE_SAMPLE, Nothing())).repo
    project = NewProject(name=sample.PROJECT, repo=repo, check=sample.CHECK)
    agent = NewAgent(name=sample.AGENT, harness=Harness.COMMAND, command=list(sample.AGENT_COMMAND))
    await _refuse_namesakes(ask, project, agent)
    with suppress(NameTaken):
        await ask(ADD_PROJECT, project)
    with suppress(NameTaken):
        await ask(ADD_AGENT, agent)
    for queue in (await ask(LIST_QUEUES, QueueQuery(project=project.name, q=sample.TITLE))).items:
        if queue.title == sample.TITLE and queue.state != QueueState.CLOSED:
            return queue
    new = NewQueue(project=project.name, agent=agent.name, title=sample.TITLE, steps=list(sample.STEPS))
    return await ask(PROPOSE_QUEUE, new)


async def _refuse_namesakes(ask: Asker, project: NewProject, agent: NewAgent) -> None:
    with suppress(NotFound):
        if (await ask(GET_PROJECT, ByName[Nothing](name=project.name, body=Nothing()))).repo != project.repo:
            raise NameTaken(f"The sample needs the name '{project.name}', which another project has. Remove that one.")
    with suppress(NotFound):
        found = await ask(GET_AGENT, ByName[Nothing](name=agent.name, body=Nothing()))
        if (found.harness, found.command) != (agent.harness, agent.command):
            raise NameTaken(f"The sample needs the name '{agent.name}', which another agent has. Remove that one.")
