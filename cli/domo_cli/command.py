"""What all client commands share: the options `--url` and `--json`."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Concatenate

import typer
from pydantic_core import to_jsonable_python
from rich.text import TextType

from domo_cli.addresses import DEFAULT_URL
from domo_cli.client import Gateway
from domo_cli.logins import connect
from domo_cli.terminal import say, say_json

UrlOption = Annotated[
    str | None,
    typer.Option(
        "--url",
        envvar="DOMO_URL",
        metavar="URL",
        help=f"The stack. Default: that of the last log-in, or {DEFAULT_URL}.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@dataclass(frozen=True)
class Output:
    as_json: bool

    def show(self, data: object, *text: TextType) -> None:
        """The data for a script, or the text for a person."""
        if self.as_json:
            say_json(to_jsonable_python(data))
        else:
            say(*text)


Body = Callable[Concatenate[Gateway, Output, ...], None]


def group(about: str | None = None) -> typer.Typer:
    return typer.Typer(help=about, no_args_is_help=True, rich_markup_mode=None)


def command(app: typer.Typer, name: str) -> Callable[[Body], Body]:
    """Register a function whose first two parameters are made from `--url` and `--json`."""

    def register(body: Body) -> Body:
        def run(*, url: str | None, as_json: bool, **arguments: Any) -> None:
            with connect(url) as gateway:
                body(gateway, Output(as_json), **arguments)

        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters = [
            *list(inspect.signature(body).parameters.values())[2:],
            inspect.Parameter("url", keyword, default=None, annotation=UrlOption),
            inspect.Parameter("as_json", keyword, default=False, annotation=JsonOption),
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        app.command(name, help=inspect.getdoc(body))(run)
        return body

    return register
