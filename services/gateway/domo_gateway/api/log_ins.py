"""The operator's own log-ins. No route returns a token."""

from domo_contracts.log_ins import (
    BEGIN_DEVICE_LOG_IN,
    CANCEL_DEVICE_LOG_IN,
    GET_LOG_IN,
    SIGN_IN,
    SIGN_OUT,
    AgentLogIn,
    ClaudeToken,
)
from domo_contracts.values import ByName, Name, Nothing
from domo_gateway.access import OperatorRoute
from domo_runtime.web.bodies import NoFields
from domo_runtime.web.routing import Api, Ask

api = Api("log-ins", OperatorRoute)


@api.route("GET", "/agents/{name}/log-in", GET_LOG_IN)
async def get_log_in(ask: Ask, name: Name) -> AgentLogIn:
    return await ask(GET_LOG_IN, ByName[Nothing](name=name, body=Nothing()))


@api.route("PUT", "/agents/{name}/log-in", SIGN_IN)
async def sign_in(ask: Ask, name: Name, body: ClaudeToken) -> AgentLogIn:
    """For harness `claude`."""
    return await ask(SIGN_IN, ByName[ClaudeToken](name=name, body=body))


@api.route("DELETE", "/agents/{name}/log-in", SIGN_OUT, status=204)
async def sign_out(ask: Ask, name: Name) -> None:
    await ask(SIGN_OUT, ByName[Nothing](name=name, body=Nothing()))


@api.route("POST", "/agents/{name}/log-in/device", BEGIN_DEVICE_LOG_IN, status=202)
async def begin_device_log_in(ask: Ask, name: Name, body: NoFields) -> AgentLogIn:
    """For harness `codex`. Enter `device.code` at `device.link`, and read the log-in until `device.state` changes."""
    return await ask(BEGIN_DEVICE_LOG_IN, ByName[Nothing](name=name, body=Nothing()))


@api.route("DELETE", "/agents/{name}/log-in/device", CANCEL_DEVICE_LOG_IN, status=204)
async def cancel_device_log_in(ask: Ask, name: Name) -> None:
    await ask(CANCEL_DEVICE_LOG_IN, ByName[Nothing](name=name, body=Nothing()))
