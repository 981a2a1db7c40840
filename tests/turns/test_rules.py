"""What follows from a queue's rows alone."""

import pytest

from domo_contracts.landings import LandingStatus
from domo_contracts.orders import CheckoutMode
from domo_engine.models import Phase, ProjectRow, QueueRow, StepRow, TurnRow, WorkspaceRow
from domo_engine.queues.rounds import owes_audit


@pytest.mark.parametrize(
    ("project", "mode", "turn", "needed"),
    [
        ({"credential": "key"}, CheckoutMode.BRANCH, {}, True),
        ({"credential": "key"}, CheckoutMode.COPY, {"commit": "other"}, False),
        ({"files": {".env": "env"}}, CheckoutMode.COPY, {"commit": "other"}, True),
        ({"files": {".env": "env"}}, CheckoutMode.EXPORT, {"commit": "other"}, False),
        ({"files": {".env": "env"}}, CheckoutMode.COPY, {"triage": True}, False),
    ],
)
def test_a_turn_waits_for_the_vault_only_for_what_its_own_workspace_needs(project, mode, turn, needed):
    step = StepRow(workspace_id=2, turn=TurnRow(**turn))
    workspaces = [WorkspaceRow(id=1), WorkspaceRow(id=2, mode=mode)]
    queue = QueueRow(kind="pipeline", project=ProjectRow(**project), head="other", workspaces=workspaces, steps=[step])
    assert queue.needs_vault(step) == needed


@pytest.mark.parametrize(
    ("facts", "owed"),
    [
        ({}, True),
        ({"head_audited": True}, False),
        ({"landing_status": LandingStatus(stage="pushing")}, False),
        ({"origin": "revert"}, False),
        ({"origin": "revert", "steps": [StepRow(workspace_id=1, last_cause="finished")]}, True),
    ],
)
def test_an_unaudited_landing_is_called_back_unless_it_is_being_pushed_or_is_a_plain_revert(facts, owed):
    queue = QueueRow(phase=Phase.LANDING, project=ProjectRow(audit=True), workspaces=[WorkspaceRow(id=1)], **facts)
    assert owes_audit(queue) == owed
