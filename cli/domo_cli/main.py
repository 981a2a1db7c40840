"""The `domo` command."""

import io
import sys

import typer

from domo_cli.commands import (
    agents,
    agora,
    backup,
    bookings,
    chat,
    controls,
    cron,
    demo,
    doctor,
    documents,
    hosts,
    log_ins,
    notifications,
    projects,
    queues,
    roles,
    room,
    sandboxes,
    secrets,
    session,
    settings,
    skill,
    train,
    up,
    watching,
)
from domo_cli.failure import Failure
from domo_cli.terminal import err, plain, say

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (up, backup, demo, doctor, session, watching, train, chat, bookings, controls, settings):
    app.add_typer(module.app)
app.add_typer(queues.app, name="queues")
app.add_typer(agora.app, name="agora")
app.add_typer(projects.app, name="projects")
app.add_typer(hosts.app, name="hosts")
app.add_typer(documents.app, name="docs")
app.add_typer(room.app, name="room")
app.add_typer(cron.app, name="cron")
agents.app.add_typer(log_ins.app)
app.add_typer(agents.app, name="agents")
app.add_typer(roles.app, name="roles")
app.add_typer(secrets.app, name="secrets")
app.add_typer(notifications.app, name="notifications")
app.add_typer(sandboxes.app, name="sandboxes")
app.add_typer(skill.app, name="skill")


@app.callback()
def domo() -> None:
    """A butler for coding agents: accepted work, caged runs, checked landings.

    Start the stack with `domo up`. Then, in a repository:

    \b
      domo login LINK
      domo agents add claude --key
      domo projects add . --check 'make test'
      domo queues add PROJECT 'What to do' --cap 5 --follow
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="domo")
    except Failure as failure:
        say(plain(failure, "red"), console=err)
        sys.exit(1)
