"""The train's clients at a forge, without any service. A dictionary stands in for the call to the vault."""

from domo_contracts.repositories import ForgeQuery, Remote
from domo_contracts.vault import SecretValue
from domo_train.forges.inspection import inspect
from domo_train.remotes.connection import Remotes
from tests.support.repositories import commit, git
from tests.train.yard import project


class Desk:
    def __init__(self, host, folder):
        self.host = host
        self.secrets = {"forge": host.token}
        self.remotes = Remotes(self, folder)
        self.settings = dict(host.project)

    async def call(self, _, request):
        return SecretValue(value=self.secrets[request.name])

    @property
    def project(self):
        return project(**self.settings)

    def connect(self):
        return self.remotes.forges.connect(self.project)

    async def inspect(self, **settings):
        wanted = project(**self.settings | settings)
        remote = Remote.model_validate(wanted, from_attributes=True)
        return await inspect(self.remotes, ForgeQuery(remote=remote, **wanted.model_dump()))

    def push(self, branch, files, *, onto="origin/main"):
        """As the maintainer."""
        clone = self.host.clone
        if onto == "origin/main":
            git(clone, "fetch", "--quiet", "origin")
        git(clone, "checkout", "--quiet", "--detach", onto)
        made = commit(clone, files)
        git(clone, "push", "--quiet", "origin", f"HEAD:refs/heads/{branch}")
        return made

    def tree(self, commit):
        git(self.host.clone, "fetch", "--quiet", "origin")
        return git(self.host.clone, "rev-parse", f"{commit}^{{tree}}")
