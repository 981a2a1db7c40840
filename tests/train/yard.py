"""The train's git parts without any service: a remote, an agent's clone of it, and the train's repository."""

from datetime import UTC, datetime

from domo_contracts.landings import LandingRequest, LandingStatus
from domo_contracts.projects import Project
from domo_contracts.repositories import queue_ref
from domo_train.landings.candidates import build
from domo_train.remotes.connection import Remotes
from tests.support.repositories import git

KEY = "sk-dummy-più-0123456789"
LINES = "".join(f"line {number}\n" for number in range(1, 31))


def project(**fields):
    usual = {"id": 1, "name": "shop", "repo": "/shop", "base": "main", "check": "make test", "command_seconds": 60}
    usual |= {"min_docs": [], "landing": "auto", "merge": "rebase", "created_at": datetime(2026, 1, 1, tzinfo=UTC)}
    return Project(**{"credential": None, "setup": None, "author": None, **usual, **fields})


def request(**fields):
    usual = {"queue": 1, "attempt": 1, "project": project(), "head": "head", "mode": "auto", "confirmed_patch": None}
    usual |= {"title": "Add tea", "briefs": ["Boiled it.", "Poured it."], "paused": False, "retries": 0}
    return LandingRequest(**{**usual, "status": LandingStatus(), **fields})


class Yard:
    def __init__(self, folder, repository, remote):
        self.repository = repository
        self.remote = remote
        self.remotes = Remotes(None, folder)  # A path has no credential, so the bus is not asked.
        self.agent = folder / "agent"
        git(folder, "clone", "--quiet", str(remote), "agent")

    def connect(self, **fields):
        return self.remotes.connect(project(**{"repo": str(self.remote), **fields}), self.repository)

    async def fetch(self, base="main"):
        async with self.connect() as remote:
            return await remote.fetch(self.repository, base)

    def hand_over(self):
        git(self.agent, "push", "--quiet", "--force", str(self.repository.folder), f"HEAD:{queue_ref(1)}")
        return git(self.agent, "rev-parse", "HEAD")

    async def build(self, **settings):
        self.base = await self.fetch()
        return await build(self.repository, request(project=project(**settings), head=self.hand_over()), self.base)

    async def push(self, commit):
        async with self.connect() as remote:
            await remote.push(self.repository, "main", self.base, commit)

    def git(self, *args):
        return git(self.repository.folder, *args)

    def log(self, commit, form="%s"):
        return self.git("log", "--reverse", f"--format={form}", f"{self.base}..{commit}").splitlines()
