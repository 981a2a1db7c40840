"""Addresses as people type and paste them."""

import re
from urllib.parse import urlsplit

from domo_cli.failure import Failure

DEFAULT_URL = "http://127.0.0.1:7806"
_HOST = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::[0-9]+)?", re.ASCII)


def address(typed: str) -> str:
    """The scheme, host and port of a URL or a link, in one spelling. `host:port` alone means HTTP."""
    typed = typed.strip()
    try:
        url = urlsplit(typed if "://" in typed else f"http://{typed}")
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and _HOST.fullmatch(url.netloc):
            url.hostname.encode("idna")  # As the resolver will. It refuses an empty or overlong label.
            return f"{url.scheme}://{url.netloc.lower()}"
    except ValueError:
        pass
    raise Failure(f"That is not the address of a stack. Give one like {DEFAULT_URL}, without a user or a password.")
