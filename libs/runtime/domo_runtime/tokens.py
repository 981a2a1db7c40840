"""Bearer tokens. Only their digests are stored; they are random, so a plain hash is enough."""

import hashlib
import secrets


def new_token(kind: str) -> str:
    """The prefix lets people and secret scanners tell what a stray token is."""
    return f"domo_{kind}_{secrets.token_urlsafe(32)}"


def digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
