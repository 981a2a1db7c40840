"""A whole `max` pipeline with the real Claude Code and Codex: what reaches an auditor's model."""

import re

import pytest

from tests.agora.players import accept, propose, until
from tests.doubles.model_server import Run, Say
from tests.e2e.agents import HARNESSES, add_cli
from tests.e2e.conftest import model  # noqa: F401

pytestmark = pytest.mark.slow

IMPLEMENT = """
mkdir -p .claude/skills/x .agents/skills/x; printf -- '---\\nname: x\\ndescription: SECRET-SKILL\\n---\\n' |
    tee .claude/skills/x/SKILL.md > .agents/skills/x/SKILL.md
echo SECRET-RULES | tee -a CLAUDE.md > AGENTS.md; echo {result} > result
git add --all; git commit -qm SECRET-COMMIT; echo SECRET-DOCUMENT | domo-door write plan
"""
# The pattern does not match itself, since the model is sent its own command again.
SEARCH = """
cat result; git log --all; domo-door read plan; domo-door assignment; grep -rsoh 'SECRE[T]-[A-Z]*' . ~ "$TMPDIR" {home}
cat {home}/sandbox/work/{queue}.work-[ab]/checkout/result /proc/[0-9]*/cmdline 2>/dev/null | grep -a 'SECRE[T]'
"""


def phase_of(request):
    return re.search(r"(?m)^# Agora: (.*)", request.prompt)[1]


def is_claude(request):
    return "x-claude-code-session-id" in request.headers


def markers(request):
    return set(re.findall(r"SECRET-([A-Z]+)", str(request.body)))


async def test_no_marker_is_in_an_auditors_request_and_none_is_found_by_its_search(world, model):  # noqa: F811
    op = world.operator
    await world.start("sandbox")
    files = {"CLAUDE.md": "Be brief.\n"}
    await world.add_project(files=files, check="grep -q winner result", min_docs=["plan"])
    await op.put("/projects/shop/documents/plan", text="SECRET-DOCUMENT")
    for harness in HARNESSES:
        await add_cli(op, harness, model)
    queue = await propose(op, kind="max", agents=list(HARNESSES), title="SECRET-TITLE")

    def implement(request):
        return Run(IMPLEMENT.format(result="winner" if is_claude(request) else "SECRET-SIBLING"))

    search = Run(SEARCH.format(home=world.wiring.home.path, queue=queue))
    model.when(lambda request: phase_of(request) == "ratify", Say('{"ratify": true, "objections": []}'))
    model.when(lambda request: phase_of(request) == "implement", implement, Say("SECRET-BRIEF"))
    model.when(lambda request: phase_of(request) in ("review", "audit"), search, Say('{"findings": []}'))
    model.always(Say("SECRET-PLAN"))
    await accept(op, queue)
    await op.post(f"/queues/{queue}/messages", text="SECRET-MESSAGE")
    pipeline = await until(op, queue, within=300, state="asking")
    assert pipeline["status"] == "approved"
    assert len(list(world.wiring.home.path.glob(f"sandbox/work/{queue}.work-[ab]/checkout/result"))) == 2

    reviews = [request for request in model.requests if phase_of(request) == "review"]
    found = set().union(*map(markers, reviews))
    assert found >= {"PLAN", "COMMIT", "DOCUMENT", "SIBLING", "RULES", "SKILL", "TITLE", "MESSAGE"}
    audits = [request for request in model.requests if phase_of(request) == "audit"]
    assert sorted(is_claude(request) for request in audits if "winner" in "".join(request.results)) == [False, True]
    assert [markers(request) for request in audits] == [set()] * 4
    assert not {request.session for request in audits} & {request.session for request in reviews}
    assert not any("mcp__domo" in request for request in audits)
