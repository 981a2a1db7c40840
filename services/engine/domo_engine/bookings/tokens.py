"""A remote agent's token: giving it, replacing it and taking it away."""

from domo_contracts import agents as api
from domo_contracts.errors import Forbidden
from domo_contracts.values import ByName, Nothing
from domo_engine.agents import agent_in_turn, full_view
from domo_engine.bookings.store import TOKEN_KIND, shut_out
from domo_engine.models import AgentRow
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.routes import Routes
from domo_runtime.tokens import digest, new_token

routes = Routes[Engine]()


async def _remote(tx: Tx, name: str) -> AgentRow:
    agent = await agent_in_turn(tx, name)
    if agent.harness != api.Harness.REMOTE:
        raise Forbidden(f"Only a remote agent has a token of its own. '{name}' gets one for each run.")
    return agent


@routes.handle(api.ISSUE_TOKEN)
async def issue(ctx: Ctx, request: ByName[api.TokenWish]) -> api.AgentWithToken:
    agent, token = await _remote(ctx.tx, request.name), None
    if request.body.replace or (agent.token_digest is None and agent.seen_at is None):
        token = new_token(TOKEN_KIND)
        agent.token_digest = digest(token)
        ctx.tx.emit(api.AgentTokenIssued(agent=agent.name))
    return api.AgentWithToken(token=token, **dict(await full_view(ctx.tx, agent)))


@routes.handle(api.REVOKE_AGENT)
async def revoke(ctx: Ctx, request: ByName[Nothing]) -> Nothing:
    agent = await _remote(ctx.tx, request.name)
    if agent.token_digest is not None:
        await shut_out(ctx.tx, agent)
        ctx.tx.emit(api.AgentTokenRevoked(agent=agent.name))
    return Nothing()
