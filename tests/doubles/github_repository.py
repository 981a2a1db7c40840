"""What the GitHub double knows: a real git repository, with pull requests, checks and protection around it."""

import itertools
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from functools import wraps

from tests.support.repositories import GIT_ENV, bare_remote, git

ACTIONS_APP = 15368
PASSING = ("success", "neutral", "skipped")


@dataclass
class Protection:
    checks: tuple = ()
    strict: bool = False
    """A branch must be up to date."""
    pulls: bool = False
    """Only pull requests may change the base. `reviews` implies it."""
    reviews: int = 0
    linear: bool = False
    ruleset: bool = False
    """Otherwise it is classic protection, of which only administrators may read all."""
    bypassed: bool = False
    """It does not bind the token."""


@dataclass
class Pull:
    number: int
    branch: str
    base: str
    head: str
    title: str
    body: str
    state: str = "open"
    draft: bool = False
    labels: tuple = ()
    merged_as: str | None = None
    reviews: list = field(default_factory=list)


def locked(method):
    @wraps(method)
    def holding(self, *args, **options):
        with self.lock:
            self.notice_pushes()
            return method(self, *args, **options)

    return holding


class Repository:
    """`team/shop`. Its methods are what people and CI do on GitHub, whom no protection binds."""

    def __init__(self, folder, files=None):
        self.remote = bare_remote(folder / "team" / "shop.git", files)
        self.clone = self.remote.with_name("shop.git.clone")
        self.lock = threading.RLock()
        self.protection = None
        self.methods = {"merge", "squash", "rebase"}
        self.writers = {"maintainer", "colleague"}
        self.branches, self.issues, self.runs, self.statuses = {}, {}, [], []
        self.merges = []
        """The number of each pull request that the API merged."""
        self.reruns = []
        self._pulls, self._ref_files, self._merged_trees = {}, None, {}
        self._numbers, self.ids = itertools.count(1), itertools.count(1000)

    def protect(self, **settings):
        self.protection = Protection(**settings)

    @property
    @locked
    def pulls(self):
        """By number."""
        return dict(self._pulls)

    @locked
    def tip(self, branch="main"):
        return self.branches.get(branch)

    def report(self, commit, name, conclusion="success", *, log="", app=ACTIONS_APP):
        """A check run, which replaces an earlier one of its name. Without a conclusion it is still running."""
        run = {"id": next(self.ids), "commit": commit, "name": name, "conclusion": conclusion, "log": log, "app": app}
        with self.lock:
            self.runs = [
                *(old for old in self.runs if (old["commit"], old["name"], old["app"]) != (commit, name, app)),
                run,
            ]

    def set_status(self, commit, name, state="success", description=""):
        status = {"id": next(self.ids), "commit": commit, "name": name, "state": state, "description": description}
        with self.lock:
            self.statuses = [*(old for old in self.statuses if (old["commit"], old["name"]) != (commit, name)), status]

    @locked
    def open_pull(self, branch, title="By hand", body="", *, base="main", labels=()):
        number = next(self._numbers)
        self._pulls[number] = Pull(number, branch, base, self.branches[branch], title, body, labels=labels)
        return self._pulls[number]

    @locked
    def close(self, number):
        self._pulls[number].state = "closed"

    @locked
    def review(self, number, state="APPROVED", by="maintainer"):
        self._pulls[number].reviews.append({"id": next(self.ids), "by": by, "state": state})

    def file_issue(self, title, body=None, *, labels=(), by="visitor"):
        number = next(self._numbers)
        self.issues[number] = {"title": title, "body": body, "labels": labels, "by": by, "state": "open"}
        return number

    @locked
    def merge(self, number, method="merge", message=None):
        """Returns the base's new commit. As on GitHub, every method makes new commits."""
        pull = self._pulls[number]
        old = tip = self.branches[pull.base]

        def made(commit, text, *parents):
            options = [word for parent in parents for word in ("-p", parent)]
            return self._as_github("commit-tree", self.merged_tree(old, commit), *options, "-m", text).stdout.strip()

        if method == "rebase":
            for commit in git(self.remote, "rev-list", "--reverse", "--no-merges", f"{old}..{pull.head}").split():
                tip = made(commit, git(self.remote, "log", "-1", "--format=%B", commit), tip)
        else:
            tip = made(pull.head, message or pull.title, old, *([pull.head] if method == "merge" else []))
        git(self.remote, "update-ref", f"refs/heads/{pull.base}", tip, old)
        pull.state, pull.merged_as = "closed", tip
        return tip

    def notice_pushes(self):
        """Each request asks, so git is started only if the files of the branches have changed."""
        files = {}
        for path in (self.remote / "packed-refs", *self.remote.glob("refs/heads/**/*")):
            with suppress(OSError):
                files[path] = path.read_bytes()
        if files == self._ref_files:
            return
        self._ref_files = files
        listing = git(self.remote, "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
        before, self.branches = self.branches, dict(line.split() for line in listing.splitlines())
        for pull in self._pulls.values():
            if pull.state == "open" and self.branches != before:
                pull.head = self.branches.get(pull.branch, pull.head)
                if self.contains(self.branches[pull.base], pull.head):
                    pull.state, pull.merged_as = "closed", pull.head
                elif pull.branch not in self.branches:
                    pull.state = "closed"

    def contains(self, commit, ancestor):
        return self._as_github("merge-base", "--is-ancestor", ancestor, commit).returncode == 0

    def merged_tree(self, base, head):
        """None for a conflict."""
        if (base, head) not in self._merged_trees:
            merged = self._as_github("merge-tree", "--write-tree", base, head)
            self._merged_trees[base, head] = None if merged.returncode else merged.stdout.strip()
        return self._merged_trees[base, head]

    def objection_to_push(self, commit):
        """To the base."""
        if self._binding and (self._binding.pulls or self._binding.reviews):
            return "Changes must be made through a pull request."
        return self._unmet_check(commit)

    def objection_to_merge(self, pull, method):
        rules, tip = self._binding or Protection(), self.branches[pull.base]
        if pull.state != "open" or pull.draft or not self.merged_tree(tip, pull.head):
            return "Pull Request is not mergeable"
        if method not in self.methods or (method == "merge" and rules.linear):
            return f"{method.capitalize()} merges are not allowed on this repository."
        if rules.strict and rules.checks and not self.contains(pull.head, tip):
            return f'Required status check "{rules.checks[0]}" is expected.'
        words = list({each["by"]: each["state"] for each in pull.reviews if each["by"] in self.writers}.values())
        if rules.reviews and (words.count("APPROVED") < rules.reviews or "CHANGES_REQUESTED" in words):
            return f"At least {rules.reviews} approving review is required by reviewers with write access."
        return self._unmet_check(pull.head)

    @property
    def _binding(self):
        return None if self.protection is None or self.protection.bypassed else self.protection

    def _unmet_check(self, commit):
        for name in self._binding.checks if self._binding else ():
            results = [run["conclusion"] for run in self.runs if (run["commit"], run["name"]) == (commit, name)]
            results += [each["state"] for each in self.statuses if (each["commit"], each["name"]) == (commit, name)]
            if not results or not set(results) <= set(PASSING):
                return f'Required status check "{name}" is {"failing" if results else "expected"}.'
        return None

    def _as_github(self, *args):
        env = GIT_ENV | {"GIT_COMMITTER_NAME": "GitHub"}
        return subprocess.run(["git", *args], cwd=self.remote, env=env, capture_output=True, text=True, check=False)
