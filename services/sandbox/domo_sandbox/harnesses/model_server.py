"""An agent's model server, as the CLIs and the cage need it spelled."""

from urllib.parse import urlsplit


def ports_of(base_url: str | None) -> list[int]:
    if base_url is None:
        return []
    url = urlsplit(base_url)
    return [url.port or (443 if url.scheme == "https" else 80)]
