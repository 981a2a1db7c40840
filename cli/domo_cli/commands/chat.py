"""`domo chat`: a conversation in the terminal."""

import sys
from collections.abc import Iterator
from typing import Annotated

from typer import Argument, Option

from domo_cli.client import Gateway
from domo_cli.command import Output, command, group
from domo_cli.failure import Failure
from domo_cli.following import Follower
from domo_cli.inputs import STDIN, given, name, queue_id, read_text
from domo_cli.terminal import err, plain, say
from domo_cli.views.chats import ChatView, last_exchange
from domo_contracts.projects import Project
from domo_contracts.queues import Queue, QueueKind
from domo_contracts.values import gist

app = group()

_TITLE_CHARS = 60


def _only_project(gateway: Gateway) -> str:
    names = [project.name for project in gateway.items("/projects", Project)]
    if not names:
        raise Failure("A conversation is about a project. Add one first: domo projects add")
    if len(names) > 1:
        raise Failure(f"Say which project it is about, with --project: {gist(', '.join(names))}")
    return names[0]


def _conversation(gateway: Gateway, number: int) -> Queue:
    queue = gateway.get(f"/queues/{number}", Queue)
    if queue.kind is not QueueKind.CONVERSATION:
        raise Failure(f"Queue {number} is not a conversation. To steer it: domo queues message {number} 'Your words'")
    if queue.outcome:
        raise Failure(f"Conversation {number} has ended. `domo queues show {number}` has what was said.")
    return queue


def _typed() -> Iterator[str]:
    """A line is a message, unless it ends with a backslash."""
    say(plain("End a line with \\ to add another. Ctrl-D leaves, and the conversation stays open.", "dim"), console=err)
    lines: list[str] = []
    while True:
        err.print(". " if lines else "\n> ", end="", style="bold")
        if not (line := sys.stdin.readline()):
            say("", console=err)
            return
        lines.append((line := line.rstrip()).removesuffix("\\"))
        if not line.endswith("\\"):
            if text := "\n".join(lines).strip():
                yield text
            lines = []


@command(app, "chat")
def chat(
    gateway: Gateway,
    output: Output,
    message: Annotated[
        str | None, Argument(metavar="[MESSAGE]", help="Send it, show the answer and leave. - is standard input.")
    ] = None,
    project: Annotated[
        str | None, Option("--project", "-p", parser=name, metavar="NAME", help="Default: the only project.")
    ] = None,
    number: Annotated[
        int | None, Option("--continue", "-c", parser=queue_id, metavar="QUEUE", help="Go on with this conversation.")
    ] = None,
    agent: Annotated[str | None, Option(metavar="NAME", help="Default: the only agent.")] = None,
    role: Annotated[str | None, Option(metavar="NAME", help="Default: worker-internal.")] = None,
    interrupt: Annotated[bool, Option("--interrupt", help="Stop the answer that is under way.")] = False,
) -> None:
    """Talk with an agent about a project.

    `domo queues list --kind conversation` lists the conversations, and `domo queues cancel` ends one.
    """
    if number is not None and (project or agent or role):
        raise Failure(f"A conversation keeps its project. To hand it over: domo queues edit {number} --agent NAME")
    queue = None if number is None else _conversation(gateway, number)
    opening = given(project=queue.project if queue else project or _only_project(gateway), agent=agent, role=role)
    if message == "-" or (message is None and not sys.stdin.isatty()):
        message = read_text(STDIN)
    if message is not None and not message.strip():
        raise Failure("The message is empty.")

    view = ChatView()
    follower = Follower(gateway, output, queue.id, view) if queue else None
    if queue and follower:
        follower.skip_the_past()
        if message is None and not interrupt:
            say(*last_exchange(queue), console=err)
            follower.follow()
    for text in _typed() if message is None else [message]:
        if queue is None or follower is None:
            body = opening | {"kind": QueueKind.CONVERSATION, "title": gist(text, _TITLE_CHARS), "steps": [text]}
            queue = gateway.send("POST", "/queues", Queue, body)
            follower = Follower(gateway, output, queue.id, view)
            say(plain(f"To come back to it: domo chat --continue {queue.id}", "dim"), console=err)
        else:
            gateway.send("POST", f"/queues/{queue.id}/messages", Queue, {"text": text, "interrupt": interrupt})
        follower.follow()
