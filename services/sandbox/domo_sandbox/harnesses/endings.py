"""What the operator is told when a run does not finish: the cause, and the remedy."""

import signal


def exited(who: str, exit_code: int, output: str) -> str:
    how = f"exited with status {exit_code}"
    if exit_code < 0:
        how = f"was ended by signal {-exit_code} ({signal.strsignal(-exit_code)})"
    end = "\n".join(output.strip().splitlines()[-10:])
    return f"{who} {how}. Its output ends:\n{end}" if end else f"{who} {how}, and printed nothing."
