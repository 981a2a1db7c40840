"""Who does a queue's work: its role and its agent, which must suit each other and the queue."""

from domo_contracts.agents import DEFAULT_ROLE, FREE_ROLE, INTERNAL_ROLE, Harness, Lane
from domo_contracts.errors import InvalidInput, WrongState
from domo_contracts.queues import QueueKind
from domo_contracts.repositories import INSPECT_COMMIT, CommitQuery
from domo_engine.agents import named_agent, only_agent
from domo_engine.models import AgentRow, Phase, ProjectRow, QueueRow, RoleRow
from domo_engine.queues.rounds import end_round
from domo_engine.queues.store import locked_queue, withdraw_run
from domo_engine.roles import named_role
from domo_engine.runs.sessions import forget_session, leave_workspace
from domo_engine.service import Engine
from domo_runtime.database import Tx


async def cast(
    tx: Tx, project: ProjectRow, kind: QueueKind, role_name: str | None, agent_name: str | None
) -> tuple[RoleRow, AgentRow | None]:
    """Fills in what is not named. The agent stays open if there are several, or if any free one may book the steps."""
    agent = await named_agent(tx, agent_name) if agent_name else None
    is_remote = agent is not None and agent.harness == Harness.REMOTE
    usual = INTERNAL_ROLE if kind == QueueKind.CONVERSATION else DEFAULT_ROLE
    role = await named_role(tx, role_name or (FREE_ROLE if is_remote else usual))
    if role.lane != Lane.FREE:
        if is_remote:
            raise InvalidInput(f"role: '{agent_name}' is a remote agent, and takes only the role '{FREE_ROLE}'.")
        if kind == QueueKind.PIPELINE and not role.writes:
            raise InvalidInput(f"role: A pipeline writes code, which the role '{role.name}' cannot.")
        return role, agent or await only_agent(tx)
    if kind != QueueKind.WORK:
        raise InvalidInput(f"{'agent' if is_remote else 'role'}: Free agents take only queues of kind 'work'.")
    if agent and not is_remote:
        raise InvalidInput(f"agent: The role '{FREE_ROLE}' is for remote agents, and '{agent.name}' is not one.")
    if agent and agent.project_ids and project.id not in agent.project_ids:
        raise InvalidInput(f"agent: '{agent.name}' may not see the project '{project.name}'.")
    return role, agent


async def left_by_free_agents(
    engine: Engine, queue_id: int, role_name: str | None, agent_name: str | None
) -> str | None:
    """The last commit pushed, if this takes the queue from free agents. Call it before the handler's first statement.

    They push without telling the engine, so the queue's `head` is only what they last delivered.
    """
    if role_name == FREE_ROLE or not (role_name or agent_name):
        return None
    async with engine.database.begin() as tx:
        queue = await locked_queue(tx, queue_id)
        if not queue.is_free or queue.phase != Phase.OPEN:
            return None
        if agent_name and (await named_agent(tx, agent_name)).harness == Harness.REMOTE:
            return None
        _refuse_if_busy(queue)  # Its holder could push after the train has answered.
    query = CommitQuery(project_id=queue.project_id, queue=queue.id, commit=None, paths=[])
    return (await engine.bus.call(INSPECT_COMMIT, query)).head


async def recast(
    tx: Tx, queue: QueueRow, role_name: str | None, agent_name: str | None, pushed: str | None = None
) -> None:
    """Hands the queue to another role or agent, who goes on from `pushed`. What is not named stays, if it suits."""
    if role_name is None and agent_name:
        is_remote = (await named_agent(tx, agent_name)).harness == Harness.REMOTE
        role_name = queue.role.name if is_remote == queue.is_free else None
    elif agent_name is None and queue.agent and (role_name == FREE_ROLE) == queue.is_free:
        agent_name = queue.agent.name
    role, agent = await cast(tx, queue.project, queue.kind, role_name, agent_name)
    if role is queue.role and agent is queue.agent:
        return
    if agent is None and role.lane != Lane.FREE and queue.phase != Phase.PROPOSED:
        raise InvalidInput(f"agent: The role '{role.name}' needs one. Name it.")
    if queue.phase == Phase.OPEN:
        _refuse_if_busy(queue)
        await withdraw_run(tx, queue, queue.run_in(queue.workspace))
        if pushed and queue.is_free and pushed != queue.head:
            queue.head = pushed
            if queue.with_agora:  # Its audit is of the commit before.
                await end_round(tx, queue)
    queue.role, queue.agent = role, agent
    why = f"The queue was handed to {f'the agent {agent.name!r}' if agent else 'free agents'}, as '{role.name}'."
    if queue.is_free and queue.workspace.sandbox:
        leave_workspace(tx, queue.workspace, why)
    forget_session(tx, queue.workspace, why)


def _refuse_if_busy(queue: QueueRow) -> None:
    if (run := queue.run_in(queue.workspace)) and run.begun:
        raise WrongState(f"Queue {queue.id} has a run going. Pause it, and hand it over when it has stopped.")
