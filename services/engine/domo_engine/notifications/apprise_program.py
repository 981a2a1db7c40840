"""The one program that imports Apprise, whose plugins take 50 MB. `courier` starts it for each errand.

It reads `url` and `message` as JSON, and writes `service` and `complaint`. Without a message it only checks the URL.
"""

import io
import json
import logging
import signal
import sys
from contextlib import redirect_stdout

import apprise


def run(url: str, message: dict[str, str] | None) -> dict[str, str | None]:
    warnings = io.StringIO()
    logging.basicConfig(stream=warnings, level=logging.WARNING, format="%(message)s")
    service = apprise.Apprise.instantiate(url)
    # Told that it is text, Apprise escapes the body for a service that reads HTML or Markdown.
    succeeded = service is not None and (
        message is None
        or apprise.Apprise(service).notify(message["body"], message["title"], body_format=apprise.NotifyFormat.TEXT)
    )
    return {
        "service": None if service is None else str(service.service_name),
        "complaint": None if succeeded else warnings.getvalue() or "Apprise gave no reason.",
    }


if __name__ == "__main__":
    signal.alarm(int(sys.argv[1]))  # Its own deadline holds even if the engine is killed.
    with redirect_stdout(sys.stderr):
        outcome = run(**json.load(sys.stdin))
    print(json.dumps(outcome))
