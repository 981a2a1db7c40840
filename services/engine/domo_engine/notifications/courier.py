"""Has Apprise check a URL or send to it, in a short-lived process. The URL goes on standard input, not in argv."""

import asyncio
import json
import os
import re
import signal
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass
from urllib.parse import unquote

from domo_contracts.errors import InvalidInput, NotSent
from domo_contracts.values import gist, storable

SEND_SECONDS = 20
_WORD = r"[^\W_]+"


@dataclass(frozen=True)
class Message:
    title: str
    """Only words of our own: Apprise does not escape a title, and some services render it."""
    body: str


async def service_of(url: str) -> str:
    try:
        return await _errand(url, None)
    except NotSent as refusal:
        advice = "Compare it with the form that Apprise's documentation gives for the service."
        raise InvalidInput(f"url: Apprise cannot use it. {advice} {refusal.detail}") from None


async def send(url: str, message: Message) -> None:
    await _errand(url, message)


async def _errand(url: str, message: Message | None) -> str:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", "-m", f"{__package__}.apprise_program", str(SEND_SECONDS)),
        env={name: value for name, value in os.environ.items() if not name.startswith("DOMO_")},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        request = {"url": url, "message": message and asdict(message)}
        said, errors = await process.communicate(json.dumps(request).encode())
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    if process.returncode == -signal.SIGALRM:
        raise NotSent(f"The service did not answer in {SEND_SECONDS} seconds.")
    if process.returncode:
        last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
        raise NotSent(f"Apprise ended with code {process.returncode}. {_masked(last_line, url)}".strip())
    outcome = json.loads(said)
    if outcome["complaint"]:
        raise NotSent(_masked(outcome["complaint"], url))
    return str(outcome["service"])


def _masked(complaint: str, url: str) -> str:
    """Without any word of the URL. Any may be the secret: a topic, a path, even what looks like a host."""
    values = re.sub(r"^\w+://|[?&]\w+=", " ", url).casefold()
    secrets = set(re.findall(_WORD, f"{values} {unquote(values).casefold()}"))

    def mask(found: re.Match[str]) -> str:
        word = found[0].casefold()
        return "…" if any(secret == word or (len(secret) > 3 and secret in word) for secret in secrets) else found[0]

    return gist(storable(re.sub(r"…(?:[^\w\s]*…|_…)+", "…", re.sub(_WORD, mask, complaint))), 500)
