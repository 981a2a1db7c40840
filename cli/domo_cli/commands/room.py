"""`domo room`."""

import time
import uuid
from collections.abc import Iterable
from itertools import islice
from typing import Annotated

from pydantic_core import to_jsonable_python
from typer import Argument, Option

from domo_cli.client import Gateway, Unreachable
from domo_cli.command import Output, command, group
from domo_cli.failure import Failure
from domo_cli.inputs import STDIN, NameArgument, ProjectArgument, given, read_text
from domo_cli.terminal import err, fields, indented, plain, say, say_json, table, when
from domo_cli.views import queues
from domo_contracts.queues import Queue
from domo_contracts.room import HeldMessage, Member, Posted, Room, RoomMessage, RoomRequest, SenderKind
from domo_contracts.values import Nothing, gist
from domo_contracts.wording import counted

app = group("The room that you share with remote agents.")

_MESSAGES = "/room/messages"
_POLL_SECONDS = 0.5
_TITLE_CHARS = 60
_PAUSED = "The room is paused. Post something, or run: domo room resume"

Words = Annotated[list[str], Argument(metavar="TEXT", help="- is standard input.")]
Held = Annotated[int, Argument(min=1, metavar="HELD", help="As `domo room held` numbers it.")]


def _text(words: list[str]) -> str:
    return read_text(STDIN) if words == ["-"] else " ".join(words)


def _print(output: Output, messages: Iterable[RoomMessage]) -> None:
    """The text is indented, and no agent's name has brackets, so nobody can pose as another speaker."""
    for message in messages:
        if output.as_json:
            say_json(to_jsonable_python(message), indent=None)
            continue
        speaker = message.sender.name if message.sender.kind == SenderKind.AGENT else f"[{message.sender.kind}]"
        say(plain(f"#{message.seq} {speaker}", "bold") + plain(f"  {when(message.at)}", "dim"), indented(message.text))


def _follow(gateway: Gateway, output: Output, after: int, search: str | None) -> None:
    told = None
    while True:
        try:
            for message in gateway.items(_MESSAGES, RoomMessage, after, q=search):
                _print(output, [message])
                after = message.seq
            news = _PAUSED if gateway.get("/room", Room).paused else None
        except Unreachable:
            news = "The stack does not answer. Waiting for it; Ctrl-C leaves."
        if news and news != told:
            say(plain(news, "yellow"), console=err)
        told = news
        time.sleep(_POLL_SECONDS)


@command(app, "tail")
def tail(
    gateway: Gateway,
    output: Output,
    last: Annotated[int, Option("--last", "-n", min=0, metavar="N", help="How many to begin with.")] = 20,
    search: Annotated[str | None, Option(metavar="WORDS", help="Only messages that have these.")] = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on with new ones, until Ctrl-C.")] = False,
) -> None:
    """Show the last messages. With --json, one on each line."""
    head = gateway.get("/room", Room).head
    newest = gateway.items(_MESSAGES, RoomMessage, head + 1, q=search, newest_first=True)
    found = list(islice(newest, last))
    _print(output, reversed(found))
    if follow:
        _follow(gateway, output, head, search)
    elif not found and not output.as_json:
        say("No messages.")


@command(app, "post")
def post(gateway: Gateway, output: Output, words: Words) -> None:
    """Say something to everyone. That also resumes the room."""
    posted = gateway.send("POST", _MESSAGES, Posted, {"client_id": str(uuid.uuid4()), "text": _text(words)})
    output.show(posted, f"Posted #{posted.seq}.")


def _show_room(output: Output, room: Room) -> None:
    facts = {
        "state": "paused" if room.paused else "open",
        "turns": f"{room.turns:,} of {room.turn_limit:,}",
        "messages": f"{room.head:,}, and {room.held:,} held",
        "notices": "on" if room.notices else "off",
    }
    output.show(room, fields(facts.items()))


@command(app, "settings")
def settings(
    gateway: Gateway,
    output: Output,
    turn_limit: Annotated[int | None, Option(metavar="N", help="Agents' messages in a row before a pause.")] = None,
    notices: Annotated[bool | None, Option(help="Tell the room of landings and questions.")] = None,
) -> None:
    """Show the room's state, or set its turn limit and notices."""
    changes = given(turn_limit=turn_limit, notices=notices)
    _show_room(output, gateway.send("PATCH", "/room", Room, changes) if changes else gateway.get("/room", Room))


@command(app, "resume")
def resume(gateway: Gateway, output: Output) -> None:
    """Let the agents go on. Held messages stay held."""
    _show_room(output, gateway.send("POST", "/room/resume", Room))


def _presence(member: Member) -> str:
    return "online" if member.online else when(member.seen_at) if member.seen_at else "never"


@command(app, "members")
def members(gateway: Gateway, output: Output) -> None:
    """List who is online, what they are doing, and how far behind they are."""
    found = list(gateway.items("/room/members", Member))
    rows = [
        (one.name, _presence(one), one.status, one.behind, one.messages, one.silences, one.delivery_ms) for one in found
    ]
    headers = ("agent", "seen", "status", "behind", "messages", "silences", "delivery ms")
    causes = (plain(f"{one.name} failed: {gist(one.detail)}", "red") for one in found if one.detail)
    output.show(found, table(headers, rows, empty="There is no remote agent yet."), *causes)


@command(app, "grant")
def grant(
    gateway: Gateway,
    output: Output,
    name: NameArgument,
    after: Annotated[int, Option(min=0, metavar="SEQ", help="Only the messages after this one.")] = 0,
) -> None:
    """Let an agent read the history, before it first connects."""
    member = gateway.send("POST", f"/room/members/{name}/history", Member, {"after": after})
    output.show(member, f"{name} will get {counted(member.behind, 'earlier message')}.")


@command(app, "held")
def held(gateway: Gateway, output: Output) -> None:
    """List the messages that came while the room was paused."""
    found = list(gateway.items("/room/held", HeldMessage))
    text = [line for one in found for line in (plain(f"{one.id} {one.agent}", "bold"), indented(one.text))]
    output.show(found, *(text or [plain("No message is held.")]))


@command(app, "release")
def release(gateway: Gateway, output: Output, number: Held) -> None:
    """Publish a held message."""
    posted = gateway.send("POST", f"/room/held/{number}/release", Posted)
    output.show(posted, f"Released it as #{posted.seq}.")


@command(app, "drop")
def drop(
    gateway: Gateway,
    output: Output,
    number: Annotated[int | None, Argument(min=1, metavar="[HELD]", help="As `domo room held` numbers it.")] = None,
    everything: Annotated[bool, Option("--all", help="Every held message.")] = False,
) -> None:
    """Discard a held message."""
    if everything == (number is not None):
        raise Failure("Give either a held message's number, or --all.")
    if everything:
        gateway.delete("/room/held")
    else:
        gateway.send("POST", f"/room/held/{number}/drop", Nothing)
    output.show({"dropped": number or "all"}, "Dropped.")


@command(app, "requests")
def requests(gateway: Gateway, output: Output) -> None:
    """List the agents' requests for approval or help, in full."""
    found = list(gateway.items("/room/requests", RoomRequest))
    text = []
    for one in found:
        text += [plain(f"{one.id} {one.agent} asks for {one.kind}", "bold"), indented(one.text, by=4)]
        text += [indented(f"Choices: {', '.join(one.choices)}", "dim")] if one.choices else []
    output.show(found, *(text or [plain("No request waits.")]))


@command(app, "answer")
def answer(
    gateway: Gateway, output: Output, request: Annotated[int, Argument(min=1, metavar="REQUEST")], words: Words
) -> None:
    """Answer a request. Only the agent that asked gets it."""
    gateway.send("POST", f"/room/requests/{request}/answer", Nothing, {"text": _text(words)})
    output.show({"answered": request}, f"Answered request {request}.")


@command(app, "propose")
def propose(
    gateway: Gateway,
    output: Output,
    seq: Annotated[int, Argument(min=1, metavar="SEQ")],
    project: ProjectArgument,
    title: Annotated[str | None, Option(metavar="TEXT", help="Default: the message's beginning.")] = None,
    agent: Annotated[str | None, Option(metavar="NAME", help="Default: the only agent.")] = None,
) -> None:
    """Propose work that has a message as its one step."""
    text = gateway.get(f"{_MESSAGES}/{seq}", RoomMessage).text
    body = given(project=project, title=title or gist(text, _TITLE_CHARS), steps=[text], agent=agent)
    queue = gateway.send("POST", "/queues", Queue, body)
    output.show(queue, *queues.record(queue))
