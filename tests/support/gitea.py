"""A real Gitea on loopback, which `scripts/gitea` installs. It calls nobody.

Import `gitea_server` and `gitea` into a conftest. `gitea` is a new repository, with the GitHub double's words for what
people and CI do. The train's token is that of a collaborator who may write, and is no administrator.
"""

import itertools
import os
import pwd
import signal
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import pytest
from anyio.from_thread import start_blocking_portal

from domo_cli.stack.children import Program, supervised
from domo_cli.stack.home import Home
from domo_cli.stack.ports import free_port
from tests.support.repositories import checkout, git

_PROGRAM = Path(__file__).parents[2] / ".tools/gitea/bin/gitea"
_PASSWORD = "dummy-password"
_SETTINGS = """\
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
GRACEFUL_HAMMER_TIME = 1s
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
DISABLE_WEBHOOKS = true
[api]
MAX_RESPONSE_ITEMS = 5
[oauth2]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
BATCH_LENGTH = 1
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""
_names = (f"shop{number}" for number in itertools.count(1))


@asynccontextmanager
async def _running(home):
    """Yields its address. `maintainer` is its administrator."""
    assert _PROGRAM.exists(), "Gitea is not installed. Run scripts/gitea."
    folder, port, binary = home.folder("gitea"), free_port(), _PROGRAM.resolve()
    (settings := folder / "app.ini").write_text(_SETTINGS.format(folder=folder, port=port))
    account = pwd.getpwnam("daemon") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())  # It does not run as root.
    user = (account.pw_uid, account.pw_gid) if os.geteuid() == 0 else None
    for path in (folder, settings) if user else ():
        os.chown(path, *user)

    def program(*args):
        env = {"PATH": os.defpath, "HOME": str(folder), "USER": account.pw_name, "GITEA_WORK_DIR": str(folder)}
        argv, log = (binary, "--config", settings, *args), home.folder("logs") / "gitea.log"
        return Program("Gitea", argv, env, signal.SIGTERM, user, (folder, binary.parents[1]), log)

    async def is_ready():
        try:
            return (await http.get("/api/healthz")).is_success
        except httpx.TransportError:
            return False

    url = f"http://127.0.0.1:{port}"
    async with httpx.AsyncClient(base_url=url, trust_env=False) as http, supervised(program("web"), home, is_ready):
        person = ("--username", "maintainer", "--password", _PASSWORD, "--email", "maintainer@example.invalid")
        create = program("admin", "user", "create", "--admin", *person, "--must-change-password=false")
        if await (await create.start()).wait():
            raise create.failure("could not make its administrator")
        yield url


class Server:
    def __init__(self, url, http):
        self.url, self._http = url, http
        self.ask("POST", "/orgs", username="team")
        for name in ("domo", "colleague"):
            person = {"username": name, "email": f"{name}@example.invalid", "password": _PASSWORD}
            self.ask("POST", "/admin/users", must_change_password=False, **person)
        self.token = self.new_token("write:repository", "read:issue")

    def ask(self, method, path, /, *, sudo="maintainer", **body):
        reply = self._http.request(method, f"{self.url}/api/v1{path}", json=body or None, headers={"Sudo": sudo})
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def new_token(self, *scopes, user="domo"):
        return self.ask("POST", f"/users/{user}/tokens", name=" ".join(scopes), scopes=scopes)["sha1"]


class Gitea:
    def __init__(self, server, folder):
        self.server, self.token, self.name = server, server.token, next(_names)
        self.page = f"{server.url}/team/{self.name}"
        self.project = {"repo": f"{self.page}.git", "forge": "gitea", "credential": "forge"}
        server.ask("POST", "/orgs/team/repos", name=self.name, private=True, default_branch="main")
        for name in ("domo", "colleague"):
            self.ask("PUT", f"/collaborators/{name}", permission="write")
        self.clone = checkout(folder / f"{self.name}.clone", {"menu.txt": "".join(f"line {n}\n" for n in range(1, 31))})
        """The maintainer's, whom `protect` lets push to the base."""
        git(self.clone, "remote", "add", "origin", self.page.replace("//", f"//maintainer:{_PASSWORD}@"))
        git(self.clone, "push", "--quiet", "origin", "main")

    def ask(self, method, path, /, **body):
        """As the maintainer, below the repository's address in the API."""
        return self.server.ask(method, f"/repos/team/{self.name}{path}", **body)

    def protect(self, *, checks=(), reviews=0):
        pushers = {"enable_push": True, "enable_push_whitelist": True, "push_whitelist_usernames": ["maintainer"]}
        required = {"enable_status_check": bool(checks), "status_check_contexts": checks, "required_approvals": reviews}
        self.ask("POST", "/branch_protections", rule_name="main", **pushers, **required)

    def tip(self, branch="main"):
        return git(self.clone, "ls-remote", "origin", f"refs/heads/{branch}")[:40] or None

    def set_status(self, commit, name, state="success", description=""):
        self.ask("POST", f"/statuses/{commit}", context=name, state=state, description=description)

    def review(self, number, state="APPROVED", by="maintainer"):
        event = "REQUEST_CHANGES" if state == "CHANGES_REQUESTED" else state
        self.server.ask("POST", f"/repos/team/{self.name}/pulls/{number}/reviews", sudo=by, event=event, body="Read.")

    def file_issue(self, title, body=None, *, labels=()):
        known = {label["name"]: label["id"] for label in self.ask("GET", "/labels")}
        ids = [known.get(name) or self.ask("POST", "/labels", name=name, color="#aabbcc")["id"] for name in labels]
        return self.ask("POST", "/issues", title=title, body=body or "", labels=ids)["number"]


@pytest.fixture(scope="session")
def gitea_server(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("gitea"))
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(_running(home)) as url,
        httpx.Client(auth=("maintainer", _PASSWORD), trust_env=False, timeout=60) as http,
    ):
        yield Server(url, http)


@pytest.fixture
def gitea(gitea_server, tmp_path):
    return Gitea(gitea_server, tmp_path)
