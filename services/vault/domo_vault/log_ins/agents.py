"""Signs an agent in and out, says how it is signed in, and lends its log-in to its runs."""

import hashlib

from sqlalchemy import delete, select

from domo_contracts.agents import CHANGE_AGENT, GET_AGENT, Agent, AgentSettings, Harness
from domo_contracts.errors import InvalidInput
from domo_contracts.log_ins import (
    GET_LOG_IN,
    KEY_VARIABLES,
    LEND_ACCESS,
    SIGN_IN,
    SIGN_OUT,
    VARIABLES,
    Access,
    AccessWanted,
    AgentLogIn,
    ClaudeToken,
    DeviceLogIn,
    SignInNeeded,
    SignInWay,
)
from domo_contracts.orders import RUN_SECRET_NAMES
from domo_contracts.values import ByName, Nothing, WithToken
from domo_contracts.vault import SecretUse
from domo_runtime.routes import Context, Routes
from domo_vault import secrets
from domo_vault.log_ins.renewals import NO_LOG_IN
from domo_vault.models import DeviceLogInRow, LogInRow, SecretRow
from domo_vault.service import Vault

routes = Routes[Vault]()

_HOW = {Harness.CLAUDE: "with a token from `claude setup-token`", Harness.CODEX: "with Codex's device log-in"}
_LONGEST_AGENT = 51
"""A secret's name has at most 64 characters."""


def secret_of(agent: str) -> str:
    if len(agent) > _LONGEST_AGENT:
        agent = f"{agent[: _LONGEST_AGENT - 9]}-{hashlib.sha256(agent.encode()).hexdigest()[:8]}"
    return f"agent-{agent}-log-in"


async def agent_to_sign_in(vault: Vault, name: str, harness: Harness) -> Agent:
    agent = await _agent(vault, name)
    if agent.harness != harness:
        how = f"signs in {_HOW[agent.harness]}" if agent.harness in _HOW else "has no log-in. Give it a secret"
        raise InvalidInput(f"Agent {name} has harness `{agent.harness}`, which {how}.")
    return agent


async def give_log_in(vault: Vault, name: str, harness: Harness) -> None:
    """The change also lifts the agent's hold."""
    agent = await agent_to_sign_in(vault, name, harness)
    await _set_secrets(vault, agent, agent.secrets | {VARIABLES[harness]: secret_of(name)})


@routes.handle(SIGN_IN)
async def sign_in(context: Context[Vault], request: ByName[ClaudeToken]) -> AgentLogIn:
    vault, secret = context.service, secret_of(request.name)
    await agent_to_sign_in(vault, request.name, Harness.CLAUDE)
    async with vault.database.begin() as tx:
        await secrets.replace(tx, await vault.keyring.key(tx), secret, request.body.token)
        await secrets.reserve_one(tx, secret, SecretUse.AGENT)
    await give_log_in(vault, request.name, Harness.CLAUDE)
    return await view(vault, request.name)


@routes.handle(SIGN_OUT)
async def sign_out(context: Context[Vault], request: ByName[Nothing]) -> AgentLogIn:
    """A secret of the operator's own naming is kept, as it may be another agent's log-in."""
    vault = context.service
    agent = await _agent(vault, request.name)
    if (variable := VARIABLES.get(agent.harness)) in agent.secrets:
        await _set_secrets(vault, agent, {name: secret for name, secret in agent.secrets.items() if name != variable})
    async with vault.database.begin() as tx:
        await tx.execute(delete(DeviceLogInRow).filter_by(agent=agent.name))
        await secrets.discard(tx, secret_of(agent.name))
    return await view(vault, agent.name)


@routes.handle(GET_LOG_IN)
async def get(context: Context[Vault], request: ByName[Nothing]) -> AgentLogIn:
    return await view(context.service, request.name)


@routes.handle(LEND_ACCESS)
async def lend(context: Context[Vault], request: WithToken[AccessWanted]) -> Access:
    vault = context.service
    named = await vault.bus.call(RUN_SECRET_NAMES, WithToken[Nothing](token=request.token, body=Nothing()))
    if (secret := named.variables.get(VARIABLES[Harness.CODEX])) is None:
        raise SignInNeeded("The agent has been signed out.")
    return await vault.renewals.access(secret, request.body.spent)


async def view(vault: Vault, name: str) -> AgentLogIn:
    # Before the agent: a device log-in is `done` only once the agent has its secret.
    async with vault.database.begin() as tx:
        device = await tx.scalar(select(DeviceLogInRow).filter_by(agent=name))
    agent = await _agent(vault, name)
    keys = [variable for variable in KEY_VARIABLES.get(agent.harness, ()) if variable in agent.secrets]
    log_in = agent.secrets.get(VARIABLES.get(agent.harness, ""))
    secret = log_in or (agent.secrets[keys[0]] if keys else None)
    async with vault.database.begin() as tx:
        stored = await tx.get(SecretRow, secret) if secret else None
        codex = await tx.get(LogInRow, log_in) if log_in else None
    problem = None
    if secret and stored is None:
        problem = f"The secret '{secret}' has been removed."
    elif log_in and agent.harness == Harness.CODEX:
        problem = codex.refused if codex else NO_LOG_IN.format(secret=secret)
    if problem is None and agent.hold and agent.hold.kind == "sign_in":
        problem = agent.hold.detail
    return AgentLogIn(
        agent=name,
        harness=agent.harness,
        way=SignInWay.LOG_IN if log_in else SignInWay.KEY if keys else SignInWay.NONE,
        secret=secret,
        withheld=keys if log_in else [],
        account=codex.account if codex else None,
        plan=codex.plan if codex else None,
        saved_at=stored.updated_at if stored else None,
        problem=problem,
        device=DeviceLogIn.model_validate(device, from_attributes=True) if device else None,
    )


async def _agent(vault: Vault, name: str) -> Agent:
    return await vault.bus.call(GET_AGENT, ByName[Nothing](name=name, body=Nothing()))


async def _set_secrets(vault: Vault, agent: Agent, named: dict[str, str]) -> None:
    """An API key that was removed to make way for the log-in is dropped too. The engine would refuse its name."""
    async with vault.database.begin() as tx:
        stored = set(await tx.scalars(select(SecretRow.name).where(SecretRow.name.in_(named.values()))))
    keys = KEY_VARIABLES[agent.harness]
    named = {variable: secret for variable, secret in named.items() if secret in stored or variable not in keys}
    await vault.bus.call(CHANGE_AGENT, ByName[AgentSettings](name=agent.name, body=AgentSettings(secrets=named)))
