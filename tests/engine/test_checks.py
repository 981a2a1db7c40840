"""The engine's side of a check."""

from domo_contracts.runs import EndCause


async def test_a_red_check_comes_back_as_a_step_with_its_log(op, sandbox):
    await op.patch("/projects/shop", check="make test", landing="auto")
    queue = await op.start("Work.")
    await (await sandbox.turn()).deliver(files={"a": "1"})
    await (await sandbox.turn()).end(EndCause.FAILED, last_words="test_basket FAILED")
    turn = await sandbox.turn()
    assert "```\nmake test\n```" in turn.task.prompt
    assert "```\ntest_basket FAILED\n```" in turn.task.prompt

    await turn.deliver("It was flaky.")  # The same commit is checked again.
    await (await sandbox.turn()).end()
    assert [step["origin"] for step in (await op.until(queue, outcome="landed"))["steps"]] == ["planned", "repair"]


async def test_a_check_that_breaks_off_is_neither_a_pass_nor_the_agents_fault(op, sandbox):
    await op.patch("/projects/shop", check="make test", landing="auto")
    queue = await op.start("Work.")
    await (await sandbox.turn()).deliver(files={"a": "1"})
    await (await sandbox.turn()).end(EndCause.LOST)
    await (await sandbox.turn()).end(EndCause.CANNOT_START, detail="This kernel has no Landlock.")
    assert "no Landlock" in (await op.until(queue, reason="failed"))["holds"][0]["detail"]
    assert await sandbox.is_idle()

    await op.post(f"/queues/{queue}/resume")
    await (await sandbox.turn()).end()
    assert (await op.until(queue, outcome="landed"))["steps_used"] == 1


async def test_a_changed_check_runs_before_a_confirmed_landing(op, sandbox):
    await op.patch("/projects/shop", check="true")
    queue = await op.start("Work.")
    await (await sandbox.turn()).deliver(files={"a": "1"})
    await (await sandbox.turn()).end()
    await op.until(queue, reason="confirm")
    await op.patch("/projects/shop", check="make test")
    await op.post(f"/queues/{queue}/land")
    check = await sandbox.turn()
    assert check.task.command == "make test"
    assert (await op.post(f"/queues/{queue}/cancel"))["outcome"] == "cancelled"
    assert (await sandbox.renew(check.lease)).stop == [check.lease]
