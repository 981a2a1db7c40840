"""What passes between the engine and a sandbox.

A sandbox joins, then claims orders until there are none, and again whenever an event in `WAKE_TO_CLAIM` arrives or
a timer fires. It renews its leases while it works. A step's run is two orders: `Execute`, answered by `END_RUN`, and
then `HandOver`, answered by `HANDED_OVER`. If the sandbox dies between them, only the second is offered again.
"""

from datetime import datetime
from enum import StrEnum

from pydantic import Field

from domo_contracts import resources
from domo_contracts.agents import Agent, Role
from domo_contracts.calls import ENGINE, SANDBOX, VAULT, Call, Command
from domo_contracts.errors import LeaseLost, Unauthorized
from domo_contracts.events import Event
from domo_contracts.projects import ProjectChanged, ProjectRemoved
from domo_contracts.runs import EndCause, RunEnded, RunOffered, Usage
from domo_contracts.settings import SettingsChanged
from domo_contracts.values import Model, Name, Nothing, Token, WithToken


class Protection(Model):
    """One thing that a cage can enforce, and whether it does on this machine."""

    name: str
    enforced: bool
    detail: str


class Cage(Model):
    landlock_abi: int
    """0 without Landlock."""
    problem: str | None
    """Why no worker can run here, if none can."""
    protections: list[Protection]


class Identity(Model):
    name: Name
    """Stays with the sandbox's workspaces over restarts."""
    boot: str
    """New at each start."""


class Joining(Model):
    sandbox: Identity
    cage: Cage


class Asking(Identity):
    free_mb: int | None = None
    """On the disk that has its workspaces."""


class Lease(Model):
    run: int
    epoch: int


class CheckoutMode(StrEnum):
    BRANCH = "branch"
    """The queue's own branch, whose commits are handed over after each run."""
    BASE = "base"
    """The base as it is at each run, read-only. The home, and so the session, is kept. There is no hand-over."""
    THROWAWAY = "throwaway"
    """The base as it is now, in a workspace that is removed when the run ends. There is no hand-over."""
    COPY = "copy"
    """The given commit, or else the base, at each run. The home is kept. There is no hand-over."""
    EXPORT = "export"
    """The files of the given commit alone, for one run of a blind auditor. The home is kept. There is no hand-over."""


def workspace_name(queue: int, workspace: str) -> str:
    """Unique among all queues' workspaces, and the name of its folder."""
    return f"{queue}.{workspace}" if workspace else str(queue)


class Checkout(Model):
    """Which workspace an order is for, and where its code comes from."""

    queue: int
    workspace: str = ""
    """Empty for the queue's own."""
    project_id: int
    project: str
    base: str
    branch: str
    """The queue's branch in the workspace."""
    head: str | None
    """The last commit that the train holds of the branch. A workspace that has to be made again starts from it."""
    mode: CheckoutMode = CheckoutMode.BRANCH
    commit: str | None = None
    """For a copy or an export. The train serves it at `work_ref`."""
    fork: str | None = None
    """For an export: the commit from which the change is measured."""
    generation: int = 0
    """Rises when the queue has gone on elsewhere. A workspace of another generation is stale, and is made again."""
    files: list[str] = Field(default=[])
    """The untracked files that the vault supplies to the checkout."""
    role_writes: bool = True

    @property
    def name(self) -> str:
        return workspace_name(self.queue, self.workspace)

    @property
    def read_only(self) -> bool:
        """To the agent."""
        return self.mode == CheckoutMode.BASE or not self.role_writes


class Session(Model):
    id: str
    totals: Usage = Usage()
    """What the CLI last reported for the whole session. The CLIs count cumulatively, so a run's usage is the rise."""


class StepTask(Model):
    """Run the agent in the queue's own workspace."""

    agent: Agent
    prompt: str
    session: Session | None
    """The session to resume, or None to start one."""
    token: str | None = Field(repr=False)
    """The worker's `DOMO_TOKEN`. A blind auditor and triage have none, and no way to the door."""
    stand_in: str | None = Field(default=None, repr=False)
    """What the agent has in place of its model's key, if it calls the model through the relay."""
    silence_seconds: float = 900
    seconds: float = 4 * 3600
    """What is left of the step's time limit. Preparing the workspace does not count."""
    usd: float | None = None
    """What is left of the tighter money budget. A CLI that knows its prices stops itself there, as `over_budget`."""


class CheckTask(Model):
    """Run a command in a fresh workspace and home, on exactly this commit."""

    commit: str | None
    """None for a trial, which runs on the base as it is now."""
    ref: str
    """Where the ticket can fetch the commit."""
    command: str | None
    """None for the trial of a project that has only a `setup`."""


class Terms(Model):
    """The project's settings for the cage."""

    hosts: list[str] = Field(default=[])
    """Egress enforces them. With none, a command does not depend on egress."""
    read_paths: list[str] = Field(default=[])
    caches: list[str] = Field(default=[])
    cache_generation: int = 0
    """Rises when the caches are cleared."""
    unix_sockets: bool = False
    memory_mb: int = resources.MEMORY_MB
    processes: int = resources.PROCESSES
    disk_mb: int = resources.DISK_MB
    output_mb: int = resources.OUTPUT_MB


class Execute(Model):
    lease: Lease
    ticket: Token
    """The sandbox's own credential for this order: git's password at the door, and the key to the run's secrets."""
    proxy_token: Token
    """The run's password at egress. It opens the project's hosts, and those of its agent's vendor."""
    checkout: Checkout
    role: Role
    terms: Terms
    setup: str | None
    command_seconds: int
    task: StepTask | CheckTask


class HandOver(Model):
    lease: Lease
    ticket: Token
    """May push to the workspace's ref, and to no other."""
    checkout: Checkout


class Claimed(Model):
    """At most one of the two is set. If this reply is lost, the order is offered again after one lease."""

    execute: Execute | None = None
    hand_over: HandOver | None = None
    lease_seconds: float
    ask_again: float | None = None
    """Seconds after which a run that is being left to an idler sandbox may be claimed by this one."""


class Renewal(Model):
    sandbox: Identity
    leases: list[Lease]


class Renewed(Model):
    stop: list[Lease]
    """End these gracefully, and report them as `stopped`."""
    lost: list[Lease]
    """Kill these, and report nothing."""


class SessionStarted(Model):
    lease: Lease
    session_id: str


class UsageSoFar(Model):
    lease: Lease
    usage: Usage
    """Of this run, from its start."""


class TimeSoFar(Model):
    lease: Lease
    seconds: float
    """How long the agent has run."""


class Quiet(Model):
    seconds: float | None
    """Since the last note of the run's step. None if it has none."""


class Reading(Model):
    """What an agent found in a copy or an export."""

    tree: str
    withheld: list[str] = Field(default=[])
    """The instruction files that were taken out of it."""


class Ending(Model):
    lease: Lease
    cause: EndCause
    detail: str | None = None
    """For a person: what went wrong, and what to do."""
    last_words: str = ""
    """The agent's final message, or the end of a command's output."""
    usage: Usage = Usage()
    session: Session | None = None
    seconds: float = 0
    """How long the agent itself ran."""
    resets_at: datetime | None = None
    """With `quota`: when the vendor says that it is renewed."""
    commit: str | None = None
    """What it ran on, if its checkout is not a branch."""
    reading: Reading | None = None


class WorkspaceState(Model):
    head: str
    """The commit that was pushed to the workspace's ref."""
    uncommitted: list[str]
    """Tracked files with changes that are not in `head`: the first hundred."""
    unfinished: str | None = None
    """`rebase`, `merge` or the like, if one is in progress."""


class HandedOver(Model):
    """With neither field, the queue has no workspace on this sandbox."""

    lease: Lease
    workspace: WorkspaceState | None = None
    refused: str | None = None
    """Why the commits cannot be taken, for the agent to mend: a broken repository, bad objects, too large a pack."""


class SecretNames(Model):
    variables: dict[str, str]
    relayed: str | None = None
    """The model's key, which only egress gets."""
    files: dict[str, str] = Field(default={})
    """Paths in the checkout, each with the name of its secret."""


class Workspaces(Model):
    sandbox: Identity
    names: list[str]
    """As `workspace_name` gives them."""


class Disposable(Model):
    names: list[str]


class CacheGenerations(Model):
    items: list[tuple[int, int]]
    """Each is a project's id and a generation of its caches."""


CLAIM_SECONDS = 10
"""A sandbox asks for work at least this often."""
WAKE_TO_DISPOSE: tuple[type[Event], ...] = (ProjectChanged, ProjectRemoved)
WAKE_TO_CLAIM: tuple[type[Event], ...] = (RunOffered, RunEnded, SettingsChanged)

JOIN = Call(ENGINE, "sandboxes.join", Joining, Nothing, {SANDBOX})
"""Sent once the leftovers of earlier boots are dead. The engine takes back at once whatever those boots held."""
FIND_DISPOSABLE = Call(ENGINE, "sandboxes.disposable", Workspaces, Disposable, {SANDBOX})
"""Those of these workspaces whose queues closed longer ago than the retention time, and whose commits the train has."""
FIND_OUTDATED_CACHES = Call(ENGINE, "sandboxes.outdated_caches", CacheGenerations, CacheGenerations, {SANDBOX})
"""Those of these that were cleared, or whose project was removed."""
CLAIM = Call(ENGINE, "orders.claim", Asking, Claimed, {SANDBOX}, (LeaseLost,))
"""Raises `LeaseLost` if this boot has not joined, or another has since."""
RENEW = Call(ENGINE, "orders.renew", Renewal, Renewed, {SANDBOX})
"""Due every third of a lease while the sandbox holds any, and on `RunStopping`."""
START_SESSION = Call(ENGINE, "orders.session", SessionStarted, Nothing, {SANDBOX}, (LeaseLost,))
"""Sent as soon as the session's id is known, so that it can be resumed after a crash."""
REPORT_USAGE = Call(ENGINE, "orders.usage", UsageSoFar, Nothing, {SANDBOX}, (LeaseLost,))
"""Sent as the usage grows. If a budget is spent, the engine asks for the run to stop."""
REPORT_TIME = Call(ENGINE, "orders.time", TimeSoFar, Quiet, {SANDBOX}, (LeaseLost,))
"""Likewise, every few seconds; and before a run is ended for its silence, since notes do not pass the sandbox."""
END_RUN = Command(ENGINE, "orders.end", Ending, Nothing, {SANDBOX}, (LeaseLost,))
"""Sent when the run's last process is dead and its transcript is stored."""
HANDED_OVER = Command(ENGINE, "orders.handed_over", HandedOver, Nothing, {SANDBOX}, (LeaseLost,), timeout=40)
RUN_SECRET_NAMES = Call(ENGINE, "orders.secrets", WithToken[Nothing], SecretNames, {VAULT}, (Unauthorized,))
"""The secrets of the live run that has this ticket."""
