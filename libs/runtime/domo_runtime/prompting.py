"""Prompts from templates. Outside text goes through the filter `fenced`, so that it stays text."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined

from domo_contracts.values import clipped, gist


def fenced(text: str) -> str:
    """In a fence that nothing inside can close."""
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence}\n{text.rstrip()}\n{fence}"


class Prompts:
    """The files `templates/NAME.md.j2` of a package."""

    def __init__(self, package: str) -> None:
        self._templates = Environment(
            loader=PackageLoader(package),
            keep_trailing_newline=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.filters |= {"fenced": fenced, "gist": gist, "clipped": clipped}

    def render(self, name: str, /, **values: object) -> str:
        return self._templates.get_template(f"{name}.md.j2").render(values).strip()
