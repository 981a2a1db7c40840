"""Runs the project's own commands, `setup` and `check`. They get neither secrets nor a token for the door."""

from dataclasses import replace

from domo_contracts.runs import EndCause
from domo_contracts.values import clipped
from domo_sandbox.cage.cages import Job
from domo_sandbox.cage.policy import shell
from domo_sandbox.harnesses.driver import Conclusion
from domo_sandbox.runs.jobs import Jobs
from domo_sandbox.runs.output import Output


async def set_up(jobs: Jobs) -> Conclusion | None:
    """None if the run can go on."""
    command, workspace = jobs.order.setup, jobs.workspace
    if not command or workspace.is_set_up(command):
        return None
    workspace.record_set_up(None)
    conclusion = await _run(jobs, "setup", command)
    if conclusion.cause == EndCause.FINISHED:
        workspace.record_set_up(command)
        return None
    if conclusion.cause in (EndCause.FAILED, EndCause.TIMED_OUT):
        end = conclusion.last_words[-2000:].strip()
        detail = f"{conclusion.detail}\n" + (f"The end of its output:\n{end}" if end else "It printed nothing.")
        return replace(conclusion, cause=EndCause.SETUP_FAILED, detail=detail)
    return conclusion


async def check(jobs: Jobs, command: str | None) -> Conclusion:
    return await _run(jobs, "check", command) if command else Conclusion(EndCause.FINISHED, None)


async def _run(jobs: Jobs, name: str, command: str) -> Conclusion:
    """A download that egress broke off says nothing about the code."""
    witness = await jobs.witness()
    conclusion = await _execute(jobs, name, command)
    return await witness.explained(conclusion) if witness else conclusion


async def _execute(jobs: Jobs, name: str, command: str) -> Conclusion:
    transcript, seconds = jobs.transcript, jobs.order.command_seconds
    transcript.notice(f"Running {name}: {command}")
    job = Job((shell(), "-c", command), jobs.policy(), jobs.grounds.network(jobs.order))
    what = f"The {name} command `{clipped(transcript.redactor(command), 500)}`"
    ended = await jobs.run(job, Output(transcript), seconds, what)
    if ended.halt:
        return Conclusion(ended.halt.cause, ended.halt.detail, ended.output)
    if ended.timed_out:
        return Conclusion(EndCause.TIMED_OUT, f"{what} did not finish in {seconds} seconds.", ended.output)
    if ended.code:
        how = f"exited with code {ended.code}" if ended.code > 0 else f"was killed by signal {-ended.code}"
        denials = await jobs.denials(job, ended)
        return Conclusion(EndCause.FAILED, "\n".join([f"{what} {how}.", *denials]), ended.output)
    return Conclusion(EndCause.FINISHED, None, ended.output)
