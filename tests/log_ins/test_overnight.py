"""A subscription alone, under `domo up`."""

import signal
from contextlib import aclosing

import pytest

from tests.cli.stacks import PASSPHRASE, Up
from tests.doubles.model_server import Hold, Run
from tests.support.operator import Operator
from tests.support.repositories import bare_remote, git
from tests.support.waiting import eventually


@pytest.mark.slow
async def test_two_parallel_codex_queues_survive_a_refresh_and_a_restart(issuer, model, tmp_path, capfd):
    names = ("left", "right")
    expiry = {name: Hold(Run("true")) for name in names}
    restart = {name: Hold(Run(f"domo-door deliver --brief 'Made {name}.'")) for name in names}
    for name in names:
        commit = Run(f"echo {name} > {name}.txt; git add .; git commit -qm 'Add {name}'; cat ~/.codex/auth.json; env")
        model.when(f"Make {name}", expiry[name], commit, restart[name])
    (tmp_path / "passphrase").write_text(PASSPHRASE)
    remote = bare_remote(tmp_path / "shop.git")

    with Up(tmp_path, DOMO_PASSPHRASE_FILE=str(tmp_path / "passphrase"), DOMO_CODEX_ISSUER=issuer.url) as up:
        op = Operator(up.url)
        async with aclosing(op.http):
            await op.log_in(PASSPHRASE)
            await op.post("/projects", name="shop", repo=str(remote), check="true", landing="auto", min_docs=[])
            await op.post("/agents", name="codex", harness="codex", base_url=model.url, command=issuer.watched("codex"))
            issuer.codes[(await op.post("/agents/codex/log-in/device"))["device"]["code"]] = 200

            async def signed_in():
                return (await op.get("/agents/codex/log-in"))["way"] == "log_in"

            await eventually(signed_in)
            queues = [await op.start(f"Make {name}.", title=name) for name in names]

            await eventually(lambda: all(hold.reached.is_set() for hold in expiry.values()))
            issuer.expire_access()
            for hold in expiry.values():
                hold.release()
            await eventually(lambda: all(hold.reached.is_set() for hold in restart.values()))
            assert (issuer.refreshes, len(await op.items("/runs"))) == (1, 2)

            assert up.stop(signal.SIGTERM) == 0
            assert not list(tmp_path.glob("home/sandbox/work/*/home/.codex/auth.json"))
            issuer.expire_access()
            for hold in restart.values():
                hold.release()
            up.start()

            for queue in queues:
                assert (await op.until(queue, outcome="landed", within=180))["steps_used"] == 1
            transcripts = str([await op.transcript(queue) for queue in queues])

    assert {"left.txt", "right.txt"} <= set(git(remote, "ls-tree", "--name-only", "main").split())
    assert issuer.refreshes == 2
    assert len({request.session for request in model.requests}) == 2
    # The worker showed the model all that it has: a renewed access token, and no refresh token of the vendor's.
    shown = str([request.body for request in model.requests])
    assert issuer.issued[1]["access_token"] in shown
    assert issuer.leaked(shown, "refresh_token") == []
    assert '"access_token": "[redacted]"' in transcripts
    assert issuer.leaked(transcripts + capfd.readouterr().err) == []
