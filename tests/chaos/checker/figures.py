"""What happened in a run, in numbers."""

import textwrap
from collections import Counter


def figures(e):
    struck = Counter(fault["name"] for fault in e.logged["fault"])
    points = {name.removeprefix("point."): count for name, count in struck.items() if name.startswith("point.")}
    armed = {each["name"].removeprefix("point.") for each in e.logged["drawn"] if each["name"].startswith("point.")}
    storm, calm = e.logged["storm"][0]["at"], e.logged["calm"][0]["at"]
    rest = f"{e.logged['rest'][0]['at'] - calm:.0f} s later" if e.logged["rest"] else "never"
    repeated = [each for each in e.logged["request"] if each["tries"] > 1]
    lines = {
        "time": f"{calm - storm:.0f} s of faults; at rest {rest}",
        "faults": f"{struck.total()}: {_counted(fault['name'].partition('.')[0] for fault in e.logged['fault'])}",
        "points fired": f"{len(points)} of {len(armed)} armed: {_counted(points)}",
        "not reached": ", ".join(sorted(armed - points.keys())) or "none",
        "queues": _counted(f"{queue['kind']} {queue['outcome'] or queue['phase']}" for queue in e.queues),
        "runs": _counted(f"{run['kind']} {run['cause'] or run['state']}" for run in e.runs),
        "base moves": sum(len(remote["moves"]) for remote in e.remotes.values()),
        "room messages": len(e.room),
        "changes asked": f"{len(e.logged['request'])}, of which {len(repeated)} were repeated",
        "outage holds": len({each["queue"] for each in e.logged["outage"]}),
        "own exits": _counted(each["part"] for each in e.logged["exit"]) or "none",
    }
    for name, text in lines.items():
        yield textwrap.fill(str(text), 120, initial_indent=f"{name:15}", subsequent_indent=" " * 15)


def _counted(things):
    return ", ".join(f"{name}\N{NO-BREAK SPACE}{count}" for name, count in sorted(Counter(things).items()))
