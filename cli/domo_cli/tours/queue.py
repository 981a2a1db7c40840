"""A queue, from its proposal to its landing."""

from pathlib import Path

from domo_cli.terminal import plain, say
from domo_cli.tours.staging import QUEUE, Operator, expect, stage, staged
from domo_contracts.queues import HoldKind, QueueState, StepState
from domo_runtime import sample
from domo_runtime.git import Git


async def tour() -> None:
    """Returns only if the sample's work has landed."""
    async with staged() as (operator, remote):
        await _propose(operator, remote)
        await _work(operator)
        await _land(operator, Git(remote))


async def _propose(operator: Operator, remote: Path) -> None:
    stage("2. An agent and a project", "The project is a bare repository with a check.")
    await operator.types("agents", "add", sample.AGENT, "--", *sample.AGENT_COMMAND, "--careless")
    await operator.types("projects", "add", str(remote), "--check", sample.CHECK)

    stage("3. A proposal", "Anyone may propose. Nothing runs until the operator accepts, with a step cap.")
    steps = [word for step in sample.STEPS for word in ("--step", step)]
    await operator.types("queues", "add", sample.PROJECT, sample.TITLE, *steps)
    queue = await operator.queue()
    expect(queue.state is QueueState.PROPOSED and not queue.steps_used, "nothing should run before acceptance")


async def _work(operator: Operator) -> None:
    stage(
        "4. The steps, a refusal and the cap",
        "The agent skips the project's documents, so the review refuses its last step.",
        "Mending that takes a third step, which a cap of 2 does not allow.",
    )
    await operator.types("queues", "accept", QUEUE, "--cap", "2", "--follow")
    queue = await operator.queue()
    expect(any(step.state is StepState.REFUSED for step in queue.steps), "the review should have refused a step")
    expect(queue.reason is HoldKind.STEP_CAP and queue.steps_used == 2, "the queue should have paused at its cap")

    stage(
        "5. A higher cap, the mending and the check",
        "The agent goes on in the same workspace. Then the train rebases the work,",
        "and runs the project's check on the very tree that would land.",
    )
    await operator.types("queues", "accept", QUEUE, "--cap", "3", "--follow")
    expect((await operator.queue()).reason is HoldKind.CONFIRM, "the check should have passed")


async def _land(operator: Operator, remote: Git) -> None:
    stage("6. The diff, and confirming", "The remote is untouched until the operator confirms the commit shown.")
    expect(await remote("rev-list", "--count", sample.BASE) == "1", "nothing should land unconfirmed")
    await operator.types("inbox")
    await operator.types("queues", "diff", QUEUE)
    await operator.types("queues", "land", QUEUE, "--yes", "--follow")

    stage("7. On the remote", "Asked of git itself:")
    say(plain(f"$ git log --oneline {sample.BASE}", "bold cyan"), await remote("log", "--oneline", sample.BASE), "")
    landed = (await operator.queue()).landed_commit
    expect(await remote("rev-parse", sample.BASE) == landed, "the remote should be at the landed commit")
    expect("--bye" in await remote("show", f"{sample.BASE}:greet.sh"), "the remote should hold the agent's work")
    say(plain(f"Landed: {sample.BASE} on the remote is {landed}.", "bold green"))
