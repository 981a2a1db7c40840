"""Connects to a project's forge. ETags, rate limits and an App's token are remembered only in memory."""

import hashlib
import os
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import cache

from domo_contracts.errors import RateLimited, RepositoryUnusable
from domo_contracts.forges import ForgeAccess, ForgeKind
from domo_contracts.projects import Project
from domo_contracts.repositories import Remote
from domo_runtime.bus import Bus
from domo_runtime.logs import conceal
from domo_train.forges import apps, github
from domo_train.forges.addresses import Location, locate
from domo_train.forges.api import Api, Standing, client
from domo_train.forges.client import Client
from domo_train.forges.gitea import Gitea
from domo_train.remotes.credentials import read_secret


class Forges:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._standings: dict[tuple[str, bytes], Standing] = {}
        self._installations: dict[tuple[Location, str, bytes], apps.Installation] = {}

    @asynccontextmanager
    async def connect(self, project: Project | Remote) -> AsyncIterator[Client]:
        """Raises `VaultLocked` if the credential cannot be read yet."""
        access = project.forge_access
        if access is None:
            raise RepositoryUnusable(f"{project.repo} has no forge. Set the project's `forge`.")
        location = locate(access)
        async with self._logged_in(access, location) as (api, installation):
            if access.kind is ForgeKind.GITHUB:
                yield github.GitHub(api, location, installation.permissions if installation else None)
            else:
                yield Gitea(api, location)

    async def token_for_git(self, access: ForgeAccess) -> str:
        """That of the App's installation."""
        try:
            async with self._logged_in(access, locate(access)) as (api, _):
                return api.token
        except RateLimited as error:
            raise RepositoryUnusable(error.detail) from None

    def forget_tokens(self, access: ForgeAccess) -> None:
        """An App's token keeps the permissions with which it was made."""
        location = locate(access)
        self._installations = {key: kept for key, kept in self._installations.items() if key[0] != location}

    @asynccontextmanager
    async def _logged_in(
        self, access: ForgeAccess, location: Location
    ) -> AsyncIterator[tuple[Api, apps.Installation | None]]:
        if access.secret is None:
            raise RepositoryUnusable(
                f"Pull requests on {location} need a token. Store one as a secret, and name it as the project's "
                "`credential`. To land by a plain push instead, set `forge` to none."
            )
        if access.app and access.kind is not ForgeKind.GITHUB:
            raise RepositoryUnusable("Only GitHub has Apps. Remove `forge_app`, and store a token.")
        secret = await read_secret(self._bus, access.secret)
        fingerprint = hashlib.sha256(secret.encode()).digest()
        on_github = access.kind is ForgeKind.GITHUB
        headers, gap = (github.headers(location), github.write_gap(location)) if on_github else ({}, 0)
        standing = self._standings.setdefault((location.api, fingerprint), Standing(write_gap=gap))
        async with client(location.api, _trust(os.environ.get("GIT_SSL_CAINFO")), headers) as http:
            if access.app is None:
                yield Api(http, location.api, standing, access.secret, _token(secret, access.secret)), None
                return
            key, api = (location, access.app, fingerprint), Api(http, location.api, standing, access.secret, "")
            installation = self._installations.get(key)
            if installation is None or installation.renew_at < time.time():
                as_app = replace(api, token=apps.signed(access.app, secret, access.secret))
                installation = self._installations[key] = await apps.install(as_app, location, access.app)
            try:
                yield replace(api, token=installation.token), installation
            except RepositoryUnusable:  # It may be revoked, or older than a permission that the operator has added.
                self.forget_tokens(access)
                raise


@cache
def _trust(authorities: str | None) -> ssl.SSLContext:
    """The API is trusted as git trusts the repository."""
    return ssl.create_default_context(cafile=authorities)


def _token(secret: str, name: str) -> str:
    if "PRIVATE KEY-----" in secret:
        raise RepositoryUnusable(
            f"Secret {name} is a private key, and the forge's API needs a token. For an SSH key, name a secret with a "
            "token as `forge_credential`; for a GitHub App's key, give `forge_app`. Or set `forge` to none."
        )
    token = secret.split(":", 1)[-1]
    if not token or not all("!" <= character <= "~" for character in token):
        raise RepositoryUnusable(f"Secret {name} is not a token, which is one word of ASCII. Store it again.")
    conceal(token)
    return token
