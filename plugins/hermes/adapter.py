"""The platform that Hermes's gateway sees.

It calls the gateway's message handler itself and takes the answer from the hooks, so whatever Hermes passes to `send`
is a notice, and never chat.
"""

import asyncio
import logging
import uuid
from collections.abc import Awaitable, Callable
from contextlib import closing
from typing import Any

from agent.redact import redact_sensitive_text
from agent.secret_scope import get_secret
from gateway.config import Platform
from gateway.platforms.base import BasePlatformAdapter, SendResult
from hermes_constants import get_hermes_home

from . import witness, wording
from .events import message_event
from .questions import Questions
from .room.client import Client, ShutOut
from .room.store import Store
from .turns import TurnFailed, Turns

logger = logging.getLogger(__name__)

PLATFORM = "maggiordomo"
ROOM = "room"
SETTINGS = {"door": "DOMO_DOOR", "token": "DOMO_TOKEN"}


def register(ctx: Any) -> None:
    ctx.register_platform(
        name=PLATFORM,
        label="Maggiordomo",
        adapter_factory=RoomAdapter,
        check_fn=lambda: True,
        # One of the two is enough, so that `connect` gets to say that the other is missing.
        is_connected=lambda config: any(config.extra.get(name) for name in SETTINGS),
        env_enablement_fn=lambda: {name: value for name, key in SETTINGS.items() if (value := get_secret(key))},
        required_env=list(SETTINGS.values()),
        platform_hint=wording.HINT,
        allow_update_command=False,
    )
    for hook in witness.HOOKS:
        ctx.register_hook(hook, witness.listener(hook))


def _redacted(text: str) -> str:
    """As Hermes treats all that it sends to a chat."""
    return str(redact_sensitive_text(text, force=True))


class RoomAdapter(BasePlatformAdapter):  # type: ignore[misc]  # Hermes is not installed where mypy runs.
    SUPPORTS_MESSAGE_EDITING = False
    supports_code_blocks = True
    splits_long_messages = True

    def __init__(self, config: Any) -> None:
        super().__init__(config, Platform(PLATFORM))
        self._state = get_hermes_home() / PLATFORM / "room.db"
        self._client: Client | None = None
        self._questions: Questions | None = None
        self._serving: asyncio.Task[None] | None = None

    @property
    def authorization_is_upstream(self) -> bool:
        """The hub has authenticated every member."""
        return True

    @classmethod
    def supports_exec_approval_buttons(cls) -> bool:
        """Later versions call `send_exec_approval` only if this says so."""
        return True

    def set_message_handler(self, handler: Callable[[Any], Awaitable[str | None]]) -> None:
        super().set_message_handler(handler)
        self._handle = handler

    async def connect(self, *, is_reconnect: bool = False) -> bool:
        """It does not wait for the hub: the client keeps trying, and sooner than Hermes would."""
        store = Store(self._state)
        try:
            door, token = (str(self.config.extra.get(name) or "") for name in SETTINGS)
            self._client = Client(door, token, store)
        except ShutOut as error:
            store.close()
            self._give_up(error)
            return False
        self._serving = asyncio.create_task(self._serve(store, self._client))
        self._mark_connected()
        return True

    async def disconnect(self) -> None:
        if serving := self._serving:
            self._serving = None
            serving.cancel()
            await asyncio.wait([serving])
        self._mark_disconnected()

    async def _serve(self, store: Store, client: Client) -> None:
        try:
            with closing(store):
                # Until the gateway has started, its handler parks a message in memory and returns at once.
                while getattr(self.gateway_runner, "_startup_restore_in_progress", False):  # noqa: ASYNC110
                    await asyncio.sleep(0.1)
                async with asyncio.TaskGroup() as group:
                    group.create_task(client.run())
                    group.create_task(Turns(store, client, self._answer).run())
        except ExceptionGroup as errors:
            self._client = self._serving = None  # Hermes calls `disconnect`, which must not wait for this task.
            self._give_up(errors.exceptions[0])
            await self._notify_fatal_error()

    def _give_up(self, error: Exception) -> None:
        """After anything but `ShutOut`, such as a full disk, Hermes makes a new adapter."""
        final = isinstance(error, ShutOut)
        logger.error("Out of the room: %s", error, exc_info=None if final else error)
        self._set_fatal_error("shut_out" if final else "broken", str(error), retryable=not final)

    async def _answer(self, prompt: str, accepted: Callable[[str], None]) -> str:
        assert self._client
        event = message_event(
            text=prompt,
            # One sender for all, so that no setting of Hermes's can split the session. The names are in the text.
            source=self.build_source(chat_id=ROOM, chat_name=ROOM, chat_type="group", user_id=ROOM, thread_id=ROOM),
            message_id=uuid.uuid4().hex,
            channel_prompt=wording.introduction(self._client.name),
        )
        loop = asyncio.get_running_loop()
        self._questions = Questions(self._client)
        seen = witness.Witness(
            lambda history: loop.call_soon_threadsafe(accepted, history), self._questions.end_approval
        )
        witness.current.set(seen)
        try:
            notice = await self._handle(event)
        except Exception as error:
            logger.exception("Hermes failed in a turn.")
            notice = repr(error)
        finally:
            self._questions.close()
            self._questions = None
        if not seen.answer:
            raise TurnFailed(_redacted(seen.error or notice or "Hermes ended the turn without an answer."))
        return _redacted(seen.answer)

    async def handle_message(self, event: Any) -> None:
        """Hermes's own events, such as the end of a background command, wait for a turn as messages do.

        The one with no text would resume a turn after a restart, which the inbox does better.
        """
        if event.internal and event.text:
            self._note(event.text)

    async def send(
        self, chat_id: str, content: str, reply_to: str | None = None, metadata: dict[str, Any] | None = None, **_: Any
    ) -> Any:
        # A cron job's result, or its error: the model decides what the room hears of it. A run by hand has no id.
        if "job_id" in (metadata or {}) or content.startswith("Cronjob Response: "):
            return SendResult(success=self._note(content))
        logger.info("Kept out of the room: %s", content)
        return SendResult(success=True)

    def _note(self, text: str) -> bool:
        """From any thread, since a cron job may deliver on a loop of its own."""
        client, serving = self._client, self._serving
        if client and serving:
            serving.get_loop().call_soon_threadsafe(client.note, text)
        return serving is not None

    async def send_exec_approval(
        self, chat_id: str, command: str, session_key: str, description: str = "", **_: Any
    ) -> Any:
        if self._questions:
            self._questions.ask_approval(session_key, command, description)
        return SendResult(success=self._questions is not None)

    async def send_clarify(
        self, chat_id: str, question: str, choices: list[str] | None, clarify_id: str, **_: Any
    ) -> Any:
        if self._questions:
            self._questions.ask_help(clarify_id, question, [str(choice) for choice in choices or ()])
        return SendResult(success=self._questions is not None)

    async def get_chat_info(self, chat_id: str) -> dict[str, Any]:
        return {"name": ROOM, "type": "group"}
