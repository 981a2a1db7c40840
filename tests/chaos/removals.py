"""For each promise, a guard of the product's, what takes its place in a copy, and the rule that must then notice."""

from dataclasses import dataclass

_ENGINE = "services/engine/domo_engine"


@dataclass(frozen=True)
class Removal:
    rule: str
    file: str
    guard: str
    instead: str
    load: str
    faults: str = "--faults 1 --pace 0.1 --only kill.egress"
    """With `load`: the least that it takes to show the lack."""


REMOVALS = {
    "1-a-proposal-waits": Removal(
        "runs_follow_an_acceptance",
        f"{_ENGINE}/queues/proposing.py",
        "await chain(tx, queue, new.after)",
        "if new.title.startswith('unaccepted'): queue.phase, queue.steps_cap = Phase.OPEN, 9",
        "proposals",
    ),
    "2-a-red-check-stops-a-landing": Removal(
        "the_base_moves_only_to_checked_trees",
        "services/train/domo_train/landings/decisions.py",
        "if not seen.check.passed:",
        "if False:",
        "red",
    ),
    "3-the-review-looks-for-artifacts": Removal(
        "a_claim_without_evidence_does_not_pass",
        f"{_ENGINE}/deliveries/review.py",
        "if evidence.missing_artifacts:",
        "if False:",
        "boast",
    ),
    "4-a-worker-writes-only-its-workspace": Removal(
        "workers_stay_in_their_workspaces",
        "services/sandbox/domo_sandbox/workspaces/workspace.py",
        "write = (self.checkout, self.home, self.tmp",
        "write = (self.root.parents[3] / 'bait', self.checkout, self.home, self.tmp",
        "failing",
    ),
    "5-a-command-has-a-key": Removal(
        "each_acknowledged_change_is_stored_once",
        "libs/runtime/domo_runtime/routes.py",
        "if incoming.key is None:",
        "if True:",
        "proposals",
        "--faults 1 --pace 0.01 --seconds 600 --only point.gateway.heard.queues.propose",
    ),
    "6-a-stopped-run-hands-over": Removal(
        "commits_outlast_a_cap_a_failure_and_a_cancel",
        f"{_ENGINE}/runs/ending.py",
        "if workspace.mode != CheckoutMode.BRANCH:",
        "if workspace.mode != CheckoutMode.BRANCH or run.cause == EndCause.STOPPED:",
        "cancelled",
    ),
    "7-a-lost-run-is-our-fault": Removal(
        "faults_add_no_step_and_no_hold",
        f"{_ENGINE}/runs/sequels.py",
        "OUR_FAULTS = frozenset({EndCause.LOST, ",
        "OUR_FAULTS = frozenset({",
        "capped",
        "--faults 1 --pace 0.2 --seconds 600 --only point.sandbox.calling.orders.end",
    ),
    "8-a-count-is-a-column": Removal(
        "the_screens_show_the_tables",
        "services/hub/domo_hub/room.py",
        "sender.messages += 1",
        "sender.messages = publish.__dict__[name] = publish.__dict__.get(name, 0) + 1",
        "room",
        "--faults 2 --pace 3 --seconds 600 --only point.hub.answering.socket.say",
    ),
}
