"""The gateway's API as the commands use it."""

import json
import ssl
import time
import uuid
from collections.abc import Iterator, Mapping
from typing import TypeVar

import httpx
from pydantic import ValidationError

from domo_cli.failure import Failure
from domo_contracts import limits
from domo_contracts.errors import Problem, Unauthorized, Unavailable
from domo_contracts.values import Model, Nothing, Page

M = TypeVar("M", bound=Model)
Query = str | int | None

_PAUSES = (0.5, 2)
"""Before the second and the third try of a request whose outcome is unknown."""


class Unreachable(Failure):
    """The stack is down, or a part of it is."""


class Refused(Failure):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.detail)
        self.code = problem.code
        self.members = problem.model_extra or {}


def _encoded(fields: Mapping[str, object]) -> bytes:
    try:
        return json.dumps(fields, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise Failure("An argument is not UTF-8 text. Check the terminal's encoding.") from None


class Gateway:
    def __init__(self, url: str, token: str | None = None) -> None:
        self.url = url
        self.token = token
        # A proxy from the environment would be handed the passphrase. Certificates take long to load.
        self._http = httpx.Client(
            headers={"User-Agent": "domo"} | ({"Authorization": f"Bearer {token}"} if token else {}),
            timeout=httpx.Timeout(70, connect=5),
            trust_env=False,
            verify=ssl.create_default_context() if url.startswith("https:") else False,
        )

    def __enter__(self) -> "Gateway":
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def get(self, path: str, reply: type[M], /, **query: Query) -> M:
        params = {name: value for name, value in query.items() if value is not None}
        _encoded(params)
        return self._call(self._http.build_request("GET", self._api(path), params=params), reply)

    def items(self, path: str, item: type[M], after: Query = None, **query: Query) -> Iterator[M]:
        """Of every page."""
        while True:
            page = self.get(path, Page[item], after=after, limit=limits.PAGE_ITEMS, **query)  # type: ignore[valid-type]
            yield from page.items
            if (after := page.next) is None:
                return

    def send(self, method: str, path: str, reply: type[M], body: Mapping[str, object] | None = None) -> M:
        headers = {"Content-Type": "application/json", "Idempotency-Key": str(uuid.uuid4())}
        content = _encoded(body or {})
        if len(content) > limits.BODY_BYTES:
            raise Failure(f"That is too much text: a request may hold {limits.BODY_BYTES // 2**20} MiB.")
        return self._call(self._http.build_request(method, self._api(path), content=content, headers=headers), reply)

    def delete(self, path: str) -> None:
        self._call(self._http.build_request("DELETE", self._api(path)), Nothing)

    def download(self, path: str) -> bytes:
        """The reply exactly as it came."""
        return self._succeeded(self._http.build_request("GET", self._api(path))).content

    def unready(self) -> str | None:
        """Why the stack is not ready, or None if it is."""
        response = self._exchange(self._http.build_request("GET", f"{self.url}/readyz"), pauses=())
        return None if response.is_success else self._parse(response, Problem).detail

    def _api(self, path: str) -> str:
        return f"{self.url}/api/v1{path}"

    def _call(self, request: httpx.Request, reply: type[M]) -> M:
        return self._parse(self._succeeded(request), reply)

    def _succeeded(self, request: httpx.Request) -> httpx.Response:
        response = self._exchange(request, _PAUSES if request.method == "POST" else ())
        if response.is_success:
            return response
        problem = self._parse(response, Problem)
        if problem.code == Unavailable.code:
            raise Unreachable(problem.detail)
        if problem.code == Unauthorized.code:
            what = f"The token for {self.url} is not valid" if self.token else f"You are not logged in to {self.url}"
            problem = problem.model_copy(update={"detail": f"{what}. Run: domo login --url {self.url}"})
        raise Refused(problem)

    def _exchange(self, request: httpx.Request, pauses: tuple[float, ...]) -> httpx.Response:
        """A repeat carries the same idempotency key, so it cannot take effect twice."""
        for pause in pauses:
            try:
                if (response := self._http.send(request)).status_code != Unavailable.status:
                    return response
            except (httpx.ConnectError, httpx.ConnectTimeout):
                break
            except httpx.TransportError:
                pass
            time.sleep(pause)
        try:
            return self._http.send(request)
        except httpx.TransportError as error:
            raise Unreachable(
                f"No stack answers at {self.url} ({error}). Start one with `domo up`, or give its --url."
            ) from None

    def _parse(self, response: httpx.Response, model: type[M]) -> M:
        try:
            return model.model_validate_json(response.content or b"{}")
        except ValidationError:
            # While the stack restarts, a reverse proxy answers in its place.
            failure = Unreachable if response.is_server_error else Failure
            raise failure(
                f"{self.url} answered with HTTP {response.status_code}, but not as a gateway of this version does. "
                "Check the address."
            ) from None
