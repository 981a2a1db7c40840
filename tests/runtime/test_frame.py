"""What surrounds every request."""

from types import SimpleNamespace

from uvicorn.protocols.utils import ClientDisconnected

from domo_contracts.calls import DOOR
from domo_runtime.web.frame import Frame


async def test_a_client_that_has_left_before_its_handshake_is_refused_is_no_error(log):
    async def refuse(scope, receive, send):
        await send({"type": "websocket.http.response.start", "status": 503, "headers": []})

    async def gone(_):
        raise ClientDisconnected

    frame = Frame(refuse, DOOR, SimpleNamespace(allow=lambda *_: True))
    await frame({"type": "websocket", "path": "/api/v1/room/ws", "headers": []}, None, gone)
    assert '"status": 503' in log.getvalue()
    assert "request failed" not in log.getvalue()
