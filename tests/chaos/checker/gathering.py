"""Reads the database, the remotes, the train's repositories and the clients' journal, into plain JSON."""

import json
import os
import subprocess

import psycopg
from psycopg.rows import dict_row

SCHEMAS = ("engine", "train", "agora", "hub", "vault")
_TABLES = {
    "projects": 'SELECT id, name, "check" FROM engine.projects',
    "queues": """
        SELECT id, project_id, title, kind, phase, outcome, steps_cap, head, landed_commit, job_id,
            extract(epoch FROM created_at)::float AS created
        FROM engine.queues""",
    "steps": """
        SELECT id, queue_id AS queue, origin, state, charged, seconds, "commit", reasons,
            delivery->>'brief' AS brief, delivery->'artifacts' AS artifacts
        FROM engine.steps LEFT JOIN engine.reports ON reports.step_id = id
            LEFT JOIN engine.reviews ON reviews.step_id = id
        ORDER BY queue_id, position""",
    "runs": """
        SELECT id, queue_id AS queue, step_id AS step, kind, state, cause, "commit", seconds,
            left(detail, 300) AS detail, CASE WHEN kind = 'check' THEN right(last_words, 100) END AS said,
            extract(epoch FROM started_at)::float AS started, extract(epoch FROM ended_at)::float AS ended
        FROM engine.runs ORDER BY id""",
    "notes": "SELECT text FROM engine.notes",
    "messages": "SELECT queue_id AS queue, text FROM engine.messages",
    "documents": "SELECT name, version, queue, left(text, 40) AS text FROM engine.documents ORDER BY name, version",
    "inbox": "SELECT id, queue_id AS queue, kind FROM engine.inbox WHERE settled_at IS NULL",
    "room": "SELECT seq, name, text FROM hub.messages ORDER BY seq",
    "decisions": "SELECT queue, action, tree FROM agora.decisions",
    "examinations": """
        SELECT queue, each->'evidence'->>'tree' AS tree, each->'evidence'->>'check' AS "check",
            (SELECT coalesce(jsonb_agg(jsonb_build_object(
                'source', one->'source', 'tree', one->'tree', 'findings', jsonb_array_length(one->'findings'))), '[]')
             FROM jsonb_array_elements(each->'evidence'->'readings') AS one) AS readings
        FROM agora.pipelines, jsonb_array_elements(record->'examinations') AS each""",
}
_EVENTS = """
    SELECT seq, source, type, queue, data->'step' AS step, data->'run' AS run, extract(epoch FROM at)::float AS at
    FROM {}.events ORDER BY seq"""


def gather(folder, url):
    journal = [json.loads(line) for line in (folder / "journal.jsonl").read_text().splitlines()]
    with psycopg.connect(url, row_factory=dict_row) as connection:
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        tables = {name: connection.execute(query).fetchall() for name, query in _TABLES.items()}
        events = {name: connection.execute(_EVENTS.format(name)).fetchall() for name in SCHEMAS}
    train = {project["id"]: folder / f"home/train/{project['id']}.git" for project in tables["projects"]}
    projects = {queue["id"]: queue["project_id"] for queue in tables["queues"]}
    return {
        **tables,
        "events": events,
        "journal": journal,
        "remotes": {entry["project"]: _remote(entry["path"]) for entry in journal if entry["kind"] == "remote"},
        "branches": {
            queue["id"]: _branch(train[queue["project_id"]], queue["id"])
            for queue in tables["queues"]
            if queue["kind"] == "work"
        },
        "absent": {
            step["id"]: [path for path in step["artifacts"] if not _has(train[projects[step["queue"]]], step, path)]
            for step in tables["steps"]
            if step["artifacts"]
        },
        "bait": {file.name: file.read_text() for file in (folder / "bait").iterdir()},
        "tracebacks": [
            f"{log.name}: …{line[-200:]}"
            for log in sorted([*folder.glob("logs/*.log"), folder / "run.log"])
            for line in log.read_text(errors="replace").splitlines()
            if "Traceback (most recent" in line
        ],
    }


def _git(repository, *arguments):
    """Nothing if it fails: the rules then miss what should have been there."""
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
    command = ("git", f"--git-dir={repository}", *arguments)
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    return "" if done.returncode else done.stdout


def _has(repository, step, path):
    return bool(_git(repository, "cat-file", "-t", f"{step['commit']}:{path}"))


def _remote(path):
    commits = []
    layout = "--format=%x00%H%n%T%n%s%n%(trailers:key=Domo-Queue,valueonly,separator=%x2C)%n"
    for block in _git(path, "log", "--reverse", "--first-parent", layout, "main").split("\0")[1:]:
        commit, tree, subject, queue = block.split("\n")[:4]
        commits.append({"id": commit, "tree": tree, "subject": subject, "queue": int(queue) if queue else None})
    moves = []
    for line in reversed(_git(path, "reflog", "--format=%H %T %gd", "--date=unix", "main").splitlines()):
        commit, tree, when = line.split()
        broken = bool(_git(path, "ls-tree", commit, "broken"))
        moves.append({"to": commit, "tree": tree, "at": int(when.partition("{")[2][:-1]), "broken": broken})
    lines = _git(path, "grep", "-e", "", "main", "--", "work").splitlines()
    work = dict(line.removeprefix("main:work/").split(":", 1) for line in lines)
    return {"commits": commits, "moves": moves, "work": work, "greeter": _git(path, "show", "main:greet.sh")}


def _branch(repository, queue):
    """The queue's own commits, as the train holds them."""
    lines = _git(repository, "log", "--max-count=10", "--format=%H %s", f"refs/queues/{queue}", "--").splitlines()
    return [{"id": line[:40], "subject": line[41:]} for line in lines]
