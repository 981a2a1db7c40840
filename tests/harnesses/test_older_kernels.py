"""Both CLIs work in the strictest cage: with no namespace, and with UDP and Unix sockets refused."""

import pytest

from domo_contracts.runs import EndCause
from domo_sandbox.cage.means import Means
from domo_sandbox.cage.namespaces import Namespaces
from tests.doubles.model_server import Run, Say


@pytest.mark.slow
async def test_an_agent_commits_at_landlock_abi_4(agent, model, cages, monkeypatch):
    monkeypatch.setattr(cages, "means", Means(4, Namespaces.NONE))
    model.next(Run("echo work > work && git add work && git commit -m Work"), Say("Done."))
    outcome = await agent.run()
    assert (outcome.cause, outcome.last_words) == (EndCause.FINISHED, "Done.")
    assert (agent.checkout / ".git/refs/heads/main").exists()
