"""`domo-door`. This file is copied into the cage and runs there alone, so it imports only the standard library.

Its user is a model: every error says what to type instead.
"""

import argparse
import json
import os
import sys
import time
import uuid
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import quote, urlencode, urlsplit

PATIENCE_SECONDS = 90
"""Enough for a restart of the door, and less than the two minutes that Claude Code gives a command."""

USAGE = """\
Usage:
  domo-door assignment              this step, its queue, the earlier briefs and the documents, as JSON
  domo-door note TEXT               tell the operator how the work is going
  domo-door documents               list the project's documents
  domo-door read NAME               print a document
  domo-door write NAME [FILE]       replace a document with FILE, or with standard input
  domo-door queues [WORD]...        list the project's newest queues, or those with these words, if your role may
  domo-door queue ID                one of them, with its steps and briefs, as JSON
  domo-door propose --title T --step S [--step S]...
                                    suggest separate work, which the operator may accept
  domo-door deliver --brief TEXT [--report TEXT] [--artifact PATH]... [--next TEXT]... [--blocked]
                                    end the step, after you commit; with --blocked the brief is your question
A TEXT of - is read from standard input. Put quotes around a TEXT of several words."""

_TEXT_OPTIONS = ("--brief", "--report", "--next", "--title", "--step")


def fail(message: str) -> NoReturn:
    raise SystemExit(f"domo-door: {message}")


def call(method: str, path: str, body: dict[str, Any] | None = None) -> Any:
    """Repeats the request while the door is away. The key makes a repeat harmless."""
    door, token = os.environ.get("DOMO_DOOR"), os.environ.get("DOMO_TOKEN")
    if not door or not token:
        fail("DOMO_DOOR and DOMO_TOKEN must be set. Run this in the environment that the step started with.")
    url = urlsplit(door)
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    headers["Idempotency-Key"] = str(uuid.uuid4())
    content = None if body is None else json.dumps(body, ensure_ascii=False).encode()
    deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.1
    while True:
        connection = (HTTPSConnection if url.scheme == "https" else HTTPConnection)(url.netloc, timeout=25)
        try:
            connection.request(method, f"{url.path.rstrip('/')}/api/v1/{path}", content, headers)
            response = connection.getresponse()
            reply = response.read()
            if response.status not in (502, 503, 504):
                return _answer(response.status, reply)
            fault = f"status {response.status}"
        except PermissionError:
            fail(f"The cage does not allow {door}. Leave DOMO_DOOR as it was when the step started.")
        except (OSError, HTTPException) as error:
            fault = str(error)
        finally:
            connection.close()
        if time.monotonic() > deadline:
            fail(f"The door has not answered for {PATIENCE_SECONDS} seconds ({fault}). Run the same command again.")
        time.sleep(pause)
        pause = min(pause * 2, 2)


def _answer(status: int, reply: bytes) -> Any:
    try:
        answer = json.loads(reply or b"{}")
    except ValueError:
        fail(f"The door answered {status}, and not in JSON: {reply[:500].decode(errors='replace')}")
    if status < 300:
        return answer
    detail = answer.get("detail", f"The door answered {status}.")
    if answer.get("code") == "stale_document":
        detail += f"\n\nThe current text:\n{answer['text']}"
    fail(detail)


def decoded(data: bytes, source: str) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        fail(f"{source} is not UTF-8 text, at byte {error.start}. Nothing was sent. Convert it, as with iconv.")


class Texts:
    """Reads `-` from standard input, which only one argument can have."""

    def __init__(self) -> None:
        self._taken = False

    def __call__(self, argument: str) -> str:
        if argument != "-":
            return argument
        if self._taken:
            fail("Only one argument can be -, since there is one standard input. Give the others in quotes.")
        self._taken = True
        data = b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read()
        text = decoded(data, "Standard input")
        if not text.strip():
            fail("Standard input is empty. Pipe the text in, or use a here-document: <<'END', the text, END.")
        return text


def in_repository(artifact: str) -> str:
    """The path as git names it. A relative one starts at the current folder, or else at the repository's root."""
    here = Path.cwd()
    root = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    from_root = os.path.lexists(root / artifact) and not os.path.lexists(here / artifact)
    path = (root if from_root else here) / artifact
    path = Path(os.path.normpath(path.parent.resolve() / path.name))  # The artifact itself may be a link.
    if not path.is_relative_to(root):
        fail(f"The artifact {artifact} is outside the repository, {root}. Name only files that you committed.")
    return decoded(bytes(path.relative_to(root)), "The path of an artifact")


def write(name: str, file: str) -> None:
    try:
        text = Texts()(file) if file == "-" else decoded(Path(file).read_bytes(), "The file")
    except OSError as error:
        fail(f"Cannot read the file {file[:200]!r}: {error.strerror}. Name a file, or send the text on standard input.")
    written = call("PUT", f"documents/{quote(name, safe='')}", {"text": text})
    print(f"Wrote {written['name']}, version {written['version']}.")


def list_documents() -> None:
    page = call("GET", "documents?limit=200")  # As many as a project can have.
    lines = [f"{item['name']}  (version {item['version']}, by {item['author']})" for item in page["items"]]
    print("\n".join(lines) or "There are no documents yet. Write one with: domo-door write NAME FILE")


def list_queues(words: list[str]) -> None:
    query = urlencode({"limit": 200, **({"q": " ".join(words)} if words else {})})
    page = call("GET", f"project/queues?{query}")
    lines = [f"{item['id']}  {item['title']}  ({item['outcome'] or item['state']})" for item in page["items"]]
    if page["next"] is not None:
        lines.append("There are older ones. Find them with: domo-door queues WORD")
    print("\n".join(lines) or "No queue matches.")


def show(path: str) -> None:
    print(json.dumps(call("GET", path), indent=2, ensure_ascii=False))


def deliver(given: argparse.Namespace) -> None:
    text = Texts()
    delivery = {
        "status": "blocked" if given.blocked else "done",
        "brief": text(given.brief),
        "report": given.report and text(given.report),
        "artifacts": [in_repository(artifact) for artifact in given.artifacts],
        "next_steps": [text(step) for step in given.next_steps],
    }
    receipt = call("POST", "deliver", delivery)
    print(receipt["detail"])
    for warning in receipt["warnings"]:
        print(f"Warning: {warning}")


class Parser(argparse.ArgumentParser):
    def format_help(self) -> str:
        return USAGE + "\n"

    def error(self, message: str) -> NoReturn:
        fail(f"{message}\n\n{USAGE}")


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = Parser()
    verbs = parser.add_subparsers(dest="verb", required=True)
    for plain in ("assignment", "documents", "help"):
        verbs.add_parser(plain)
    verbs.add_parser("note").add_argument("words", nargs="+", metavar="TEXT")
    verbs.add_parser("read").add_argument("name", metavar="NAME")
    verbs.add_parser("queues").add_argument("words", nargs="*", metavar="WORD")
    verbs.add_parser("queue").add_argument("id", metavar="ID")
    writing = verbs.add_parser("write")
    writing.add_argument("name", metavar="NAME")
    writing.add_argument("file", nargs="?", default="-")
    proposing = verbs.add_parser("propose")
    proposing.add_argument("--title", required=True)
    proposing.add_argument("--step", dest="steps", action="append", required=True)
    delivering = verbs.add_parser("deliver")
    delivering.add_argument("--brief", required=True)
    delivering.add_argument("--report")
    delivering.add_argument("--artifact", "--artifacts", dest="artifacts", action="extend", nargs="+", default=[])
    delivering.add_argument("--next", "--next-step", dest="next_steps", action="append", default=[])
    delivering.add_argument("--blocked", action="store_true")
    return parser.parse_args(_keeping_text(arguments))


def _keeping_text(arguments: list[str]) -> list[str]:
    """argparse would take a text that begins with a dash, such as a list, for an option."""
    if arguments[:1] == ["note"] and arguments[1:2] not in (["-h"], ["--help"], ["--"]):
        return ["note", "--", *arguments[1:]]
    kept: list[str] = []
    for argument in arguments:
        if kept and kept[-1] in _TEXT_OPTIONS and argument not in (*_TEXT_OPTIONS, "--artifact", "--blocked"):
            kept[-1] += f"={argument}"
        else:
            kept.append(argument)
    return kept


def main() -> None:
    given, text = parse([decoded(os.fsencode(word), "An argument") for word in sys.argv[1:]]), Texts()
    match given.verb:
        case "assignment":
            show("assignment")
        case "queues":
            list_queues(given.words)
        case "queue":
            show(f"project/queues/{quote(given.id.removeprefix('#'), safe='')}")
        case "note":
            call("POST", "notes", {"text": text(" ".join(given.words))})
            print("Noted.")
        case "documents":
            list_documents()
        case "read":
            sys.stdout.write(call("GET", f"documents/{quote(given.name, safe='')}")["text"])
        case "write":
            write(given.name, given.file)
        case "propose":
            proposal = {"title": text(given.title), "steps": [text(step) for step in given.steps]}
            print(call("POST", "proposals", proposal)["detail"])
        case "deliver":
            deliver(given)
        case _:
            print(USAGE)


if __name__ == "__main__":
    try:
        main()
        sys.stdout.flush()
    except BrokenPipeError:  # As after `| head`. Python would complain again on its way out.
        os._exit(0)
