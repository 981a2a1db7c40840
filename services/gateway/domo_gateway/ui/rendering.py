"""Turns a template into a response. Every value is escaped, and its control characters are spelled out."""

import asyncio
from datetime import datetime, timedelta
from math import ceil
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from domo_contracts import limits
from domo_contracts.agents import Lane
from domo_contracts.values import clipped, gist
from domo_contracts.wording import counted, duration, explained, raised, times
from domo_gateway.ui import assets
from domo_gateway.ui.text import markdown, visible, with_code

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}


def _finalize(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return visible(value)
    return "" if value is None else value


def _verbatim(text: str | float | None) -> Markup:
    """For a field whose text is sent back: escaped, and otherwise as it is."""
    return escape("" if text is None else text)


def _compact(number: float) -> str:
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{unit}"
    return f"{number:.0f}"


def _dollars(amount: float) -> str:
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def _duration(span: timedelta | float) -> str:
    return duration(round(span.total_seconds()) if isinstance(span, timedelta) else ceil(span))


def _in_zone(at: datetime, zone: str) -> str:
    return at.astimezone(ZoneInfo(zone)).strftime("%a %-d %b %Y, %H:%M %Z")


def _with_query(request: Request, **changes: object) -> str:
    """This page's address with these parameters changed, or with None removed."""
    query = {name: value for name, value in {**request.query_params, **changes}.items() if value not in (None, "")}
    return request.url.path + (f"?{urlencode(query)}" if query else "")


_templates = Environment(
    loader=PackageLoader("domo_gateway.ui"),
    autoescape=True,
    finalize=_finalize,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {"static": assets.FOLDER, "limits": limits, "lanes": [lane for lane in Lane if lane != Lane.FREE]}
_templates.filters |= {
    "clipped": clipped,
    "compact": _compact,
    "counted": counted,
    "times": times,
    "dollars": _dollars,
    "duration": _duration,
    "explained": explained,
    "gist": gist,
    "in_zone": _in_zone,
    "markdown": markdown,
    "raised": raised,
    "verbatim": _verbatim,
    "with_code": with_code,
    "with_query": _with_query,
}


async def render(template: str, /, *, status: int = 200, **values: object) -> HTMLResponse:
    # In a thread: a page of long reports takes seconds, and a Cancel must not wait for it.
    html = await asyncio.to_thread(_templates.get_template(f"{template}.html").render, values)
    return HTMLResponse(html, status, _HEADERS)
