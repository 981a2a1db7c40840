"""A pipeline in which the review passes a bug, and the blind audit catches it."""

from pathlib import Path

from domo_cli.terminal import plain, say
from domo_cli.tours.staging import QUEUE, Operator, expect, stage, staged
from domo_contracts.findings import Label, Source
from domo_contracts.pipelines import Pipeline, PipelineKind, caught
from domo_contracts.verdicts import CheckState, Status
from domo_runtime import sample
from domo_runtime.git import Git


async def tour(report: Path | None) -> None:
    """Returns only if the bug was caught, and the mended work has landed."""
    async with staged() as (operator, remote):
        await _propose(operator, remote)
        await _work(operator)
        await _merge(operator, Git(remote))
        await _verify(operator, remote.parent / "report.json")
        if report:
            await operator.types("agora", "report", QUEUE, "--html", "--output", str(report))
    say(plain("The review passed a bug. The blind audit caught it, and it never landed.", "bold green"))


async def _pipeline(operator: Operator) -> Pipeline:
    return await operator.reads(f"/pipelines/{QUEUE}", Pipeline)


async def _propose(operator: Operator, remote: Path) -> None:
    stage("2. Two agents and a project", "One script plays both. As an auditor, it really runs the code.")
    for name, command in sample.AGORA_AGENTS.items():
        await operator.types("agents", "add", name, "--", *command)
    await operator.types("projects", "add", str(remote), "--check", sample.CHECK, "--min-docs", "")

    stage("3. Triage", "One short call picks the pipeline and suggests a cap. Nothing else runs until it is accepted.")
    agents = ",".join(sample.AGORA_AGENTS)
    await operator.types("agora", "start", sample.PROJECT, sample.AGORA_TASK, "--agents", agents, "--follow")
    expect((await _pipeline(operator)).kind is PipelineKind.STANDARD, "triage should have picked standard")


async def _work(operator: Operator) -> None:
    stage(
        "4. Plans, the review and the blind audit",
        "Both plans share a mistake, so neither critique sees it, and the review finds the code true to the plan.",
        "The auditors get only the task and the files. What both of them find is fixed, and examined anew.",
    )
    await operator.types("queues", "accept", QUEUE, "--cap", str((await operator.queue()).suggested_cap))
    await operator.types("agora", "follow", QUEUE)
    pipeline = await _pipeline(operator)
    expect(pipeline.status is Status.APPROVED, "the mended work should have been approved")
    first = pipeline.examinations[0]
    expect(first.evidence.check is CheckState.GREEN, "the check should have passed the bug")
    expect(all(each.source is Source.AUDIT for each in first.evidence.findings), "the review should have passed it")
    expect([group.label for group in caught(first)] == [Label.CROSS_VALIDATED], "both auditors should have caught it")

    stage("5. What the review missed")
    await operator.types("agora", "show", QUEUE)


async def _merge(operator: Operator, remote: Git) -> None:
    stage("6. The decision", "Code has approved this tree. It lands only when a person confirms it.")
    expect(await remote("rev-list", "--count", sample.BASE) == "1", "nothing should land unconfirmed")
    await operator.types("agora", "merge", QUEUE, "--yes", "--follow")
    landed = await remote("rev-parse", f"{sample.BASE}^{{tree}}")
    expect(landed == (await _pipeline(operator)).tree, "the remote should hold the audited tree")


async def _verify(operator: Operator, file: Path) -> None:
    stage("7. The report", "Anyone can verify it offline. Then one word of it is changed.")
    await operator.types("agora", "report", QUEUE, "--output", str(file))
    await operator.types("agora", "verify", str(file))
    _play_down(file)
    await operator.types("agora", "verify", str(file), exits=1)


def _play_down(report: Path) -> None:
    report.write_bytes(report.read_bytes().replace(b'"severity":"high"', b'"severity":"low"', 1))
