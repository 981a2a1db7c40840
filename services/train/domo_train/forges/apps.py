"""Logs in as a GitHub App: its private key signs a short-lived JWT, which buys its installation's token."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from domo_contracts.errors import RepositoryUnusable
from domo_runtime.logs import conceal
from domo_train.forges.addresses import Location
from domo_train.forges.api import Api

_USED_FOR_SECONDS = 1800
"""A token lasts an hour, and must outlast the longest fetch that begins with it."""


@dataclass(frozen=True)
class Installation:
    token: str = field(repr=False)
    permissions: Mapping[str, str]
    renew_at: float


def signed(app: str, key: str, secret: str) -> str:
    import jwt  # Few stacks have an App.

    now = int(time.time())
    # GitHub allows ten minutes, and refuses a time that its own clock has not reached.
    claims = {"iss": app, "iat": now - 60, "exp": now + 480}
    try:
        if "PRIVATE KEY-----" not in key:
            raise ValueError
        token = jwt.encode(claims, key, algorithm="RS256")
    except (jwt.PyJWTError, ValueError, TypeError):
        raise RepositoryUnusable(
            f"Secret {secret} is not an RSA private key, which `forge_app` needs. Store the App's .pem file in it."
        ) from None
    conceal(token)
    return token


async def install(as_app: Api, location: Location, app: str) -> Installation:
    found = await as_app.find(f"{location.path}/installation")
    if found is None:
        raise RepositoryUnusable(f"The App {app} is not installed on {location}. Install it there.")
    made = as_app.json(await as_app.send("POST", f"/app/installations/{found['id']}/access_tokens"))
    conceal(made["token"])
    return Installation(made["token"], made.get("permissions", {}), time.time() + _USED_FOR_SECONDS)
