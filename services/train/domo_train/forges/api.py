"""Requests to a forge's REST API: time limits, ETags, rate limits, and failures put into words.

The token goes to one origin. A redirect that leaves it is refused, except for a download, which goes on without the
token, and of a `Link` header only the query is used.
"""

import asyncio
import math
import ssl
import time
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from domo_contracts import limits
from domo_contracts.errors import RateLimited, RepositoryUnusable
from domo_contracts.values import gist, storable
from domo_runtime.redaction import Redactor
from domo_train.remotes import failures
from domo_train.remotes.addresses import Http

Json = Any
Query = Mapping[str, str | int]

_REQUEST_SECONDS = 30
_REDIRECTS = 3
_PAGE_ITEMS = 100
_REMEMBERED_BYTES = 4 * 2**20
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 60, 3600


class NoAnswer(Exception):
    """The request may or may not have taken effect. It is the `__cause__` of a `RepositoryUnusable`."""


@dataclass
class Standing:
    """What is remembered of one credential at one forge, from connection to connection."""

    replies: dict[str, httpx.Response] = field(default_factory=dict)
    """Those with an ETag, by URL, the longest unused first."""
    quiet_until: float = 0
    refusals: int = 0
    """For a rate limit, in a row."""
    write_gap: float = 0
    next_write: float = 0

    async def wait_to_write(self) -> None:
        now = time.monotonic()
        turn = max(now, self.next_write)
        self.next_write = turn + self.write_gap
        await asyncio.sleep(turn - now)

    def remember(self, url: str, reply: httpx.Response) -> None:
        self.replies.pop(url, None)
        self.replies[url] = reply
        while sum(len(kept.content) for kept in self.replies.values()) > _REMEMBERED_BYTES:
            del self.replies[next(iter(self.replies))]


def pause_for(reply: httpx.Response, refusals: int, now: float) -> float | None:
    """The seconds for which a rate limit asks to be left alone. None if the reply is not about one."""
    headers = reply.headers
    spent = headers.get("x-ratelimit-remaining") == "0"
    limited = reply.status_code == 403 and (spent or "rate limit" in reply.text.lower())
    if not (limited or reply.status_code == 429 or (reply.status_code in (403, 503) and "retry-after" in headers)):
        return None
    seconds: float = _FIRST_PAUSE_SECONDS * 2 ** min(refusals, 6)
    with suppress(KeyError, ValueError):
        if "date" in headers:  # The forge's clock may differ from ours.
            now = parsedate_to_datetime(headers["date"]).timestamp()
        if after := headers.get("retry-after"):
            seconds = int(after) if after.isdigit() else parsedate_to_datetime(after).timestamp() - now
        elif spent:
            seconds = int(headers["x-ratelimit-reset"]) - now
    return min(max(seconds, 1), _LONGEST_PAUSE_SECONDS)


@dataclass(frozen=True)
class Api:
    http: httpx.AsyncClient
    url: str
    standing: Standing
    secret: str
    """The name of the secret, for messages."""
    token: str = field(repr=False)

    async def get(self, path: str, query: Query | None = None) -> Json:
        return self.json(await self.send("GET", path, query=query))

    async def find(self, path: str, query: Query | None = None) -> Json | None:
        """None if it is not there, or is hidden from this token."""
        reply = await self.send("GET", path, query=query, allow=(403, 404))
        return self.json(reply) if reply.is_success else None

    async def linked(self, path: str, query: Query | None = None, *, key: str | None = None) -> list[Json]:
        """The items of every page, by their `Link` headers. `key` names the list, where a page is an object."""
        items, query = [], {"per_page": _PAGE_ITEMS, **(query or {})}
        for _ in range(limits.FORGE_PAGES):
            reply = await self.send("GET", path, query=query)
            page = self.json(reply)[key] if key else self.json(reply)
            items += page
            if "next" not in reply.links:
                if len(page) == _PAGE_ITEMS:  # It would keep its ETag when a page is added after it.
                    self.standing.replies.pop(str(reply.url), None)
                return items
            query = dict(httpx.URL(reply.links["next"]["url"]).params)
        raise self._endless(path)

    async def numbered(self, path: str, query: Query | None = None, *, key: str | None = None) -> AsyncGenerator[Json]:
        """The same up to the first empty page, for a forge that does not link all of its lists."""
        for page in range(1, limits.FORGE_PAGES + 1):
            found = await self.get(path, {"limit": 50, "page": page, **(query or {})})
            if not (items := found[key] if key else found):
                return
            for item in items:
                yield item
        raise self._endless(path)

    async def send(
        self, method: str, path: str, body: Json = None, *, query: Query | None = None, allow: Collection[int] = ()
    ) -> httpx.Response:
        """Raises unless the status is 2xx or in `allow`."""
        if method != "GET":
            await self.standing.wait_to_write()
        self._keep_quiet()
        url = httpx.URL(self.url + path, params=query)
        for _ in range(_REDIRECTS):
            known = self.standing.replies.get(str(url)) if method == "GET" else None
            headers = self._login() | ({"If-None-Match": known.headers["etag"]} if known else {})
            async with self._reaching():
                reply = await self.http.request(method, url, json=body, headers=headers)
            # GitHub redirects for a repository that was renamed: 301 for a GET, and 307 otherwise.
            onward = reply.next_request
            if not (onward and onward.method == method and self._is_ours(onward.url)):
                break
            url = onward.url
        if known and reply.status_code == 304:
            reply = known
        if method == "GET" and reply.status_code == 200 and "etag" in reply.headers:
            self.standing.remember(str(url), reply)
        self._heed_limits(reply)
        if not reply.is_success and reply.status_code not in allow:
            raise self.refusal(reply) from (NoAnswer() if reply.is_server_error else None)
        return reply

    async def tail(self, path: str, size: int) -> str | None:
        """The last bytes of a file, which may be kept on another host. None if it cannot be had."""
        self._keep_quiet()
        url, end = httpx.URL(self.url + path), b""
        with suppress(RepositoryUnusable):
            for _ in range(_REDIRECTS):
                headers = self._login() if self._is_ours(url) else {}
                async with self._reaching(), self.http.stream("GET", url, headers=headers) as reply:
                    if reply.is_success:
                        async for chunk in reply.aiter_bytes():
                            end = (end + chunk)[-size:]
                        return self.plain(end.decode("utf-8-sig", errors="replace"))
                    await reply.aread()
                if headers:
                    self._heed_limits(reply)
                if not reply.next_request or (url := reply.next_request.url).scheme not in ("https", reply.url.scheme):
                    break
        return None

    def json(self, reply: httpx.Response) -> Json:
        try:
            return reply.json()
        except ValueError:
            raise self.no_forge() from None

    def no_forge(self) -> RepositoryUnusable:
        return RepositoryUnusable(f"{self.url} does not answer as a forge's API does. Check `forge_url`.")

    def plain(self, text: str | None) -> str:
        """The forge's text, fit to be stored. A server may repeat the token."""
        return Redactor([self.token])(storable(text or ""))

    def said(self, reply: httpx.Response) -> str:
        try:
            body = reply.json()
            details = [each.get("message", "") if isinstance(each, dict) else each for each in body.get("errors") or ()]
            words = " ".join([body["message"], *details])
        except (ValueError, KeyError, TypeError, AttributeError):
            words = reply.reason_phrase
        return gist(self.plain(words), 1000)

    def refusal(self, reply: httpx.Response) -> RepositoryUnusable:
        asked = self.plain(f"{reply.request.method} {reply.url.path}")
        token = f"the credential in secret {self.secret}"
        if reply.status_code == 401:
            cause = f"{self.url} refuses {token}. Check that it is whole, and has not expired."
        elif reply.status_code == 403:
            cause = f"{self.url} does not let {token} {asked}. Give it that permission."
        elif reply.status_code == 404:
            cause = (
                f"{self.url} has nothing for {asked}, or hides it from {token}. Check `forge`, `forge_url` and that."
            )
        elif reply.is_redirect:
            cause = f"{self.url} redirects {asked}, and the token does not follow. Give the final address."
        elif reply.is_server_error:
            cause = failures.unreachable(self.url)
        else:
            cause = f"{self.url} refuses {asked}."
        return RepositoryUnusable(f"{cause}\nThe forge said: {reply.status_code} {self.said(reply)}")

    def _login(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"}

    def _is_ours(self, url: httpx.URL) -> bool:
        ours = httpx.URL(self.url)
        return (url.scheme, url.host, url.port) == (ours.scheme, ours.host, ours.port)

    def _keep_quiet(self) -> None:
        if (left := self.standing.quiet_until - time.monotonic()) > 0:
            raise self._limited(left)

    def _heed_limits(self, reply: httpx.Response) -> None:
        standing = self.standing
        if (pause := pause_for(reply, standing.refusals, time.time())) is None:
            standing.refusals = 0
            return
        standing.refusals += 1
        standing.quiet_until = time.monotonic() + pause
        raise self._limited(pause)

    def _limited(self, seconds: float) -> RateLimited:
        wait = math.ceil(seconds)
        detail = f"{self.url} limits the rate of requests.\nIt takes the next one in {wait:,} seconds."
        return RateLimited(detail, retry_after=wait)

    def _endless(self, path: str) -> RepositoryUnusable:
        return RepositoryUnusable(f"{self.url}{path} has more than {limits.FORGE_PAGES} pages, the most that is read.")

    @asynccontextmanager
    async def _reaching(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(_REQUEST_SECONDS):
                yield
        except (httpx.RequestError, ssl.SSLError, TimeoutError) as error:
            said = self.plain(str(error)) or f"No answer within {_REQUEST_SECONDS} seconds."
            cause = failures.untrusted(self.url) if "SSL" in said else failures.unreachable(self.url)
            raise RepositoryUnusable(f"{cause}\n{said}") from NoAnswer()


def client(url: str, trust: ssl.SSLContext, headers: Mapping[str, str]) -> httpx.AsyncClient:
    """As for git, a proxy from the environment is used for all but loopback. `Api` sets the time limit."""
    headers = {"User-Agent": "maggiordomo", **headers}
    return httpx.AsyncClient(verify=trust, headers=headers, timeout=None, trust_env=not Http(url).loopback)
