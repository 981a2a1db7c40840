"""Plays a pipeline's course with no service: an engine in a few lines, and agents that answer from a script."""

import hashlib
import json
from datetime import UTC, datetime

from domo_agora import answers
from domo_agora.course.moves import ReadWork, RunCheck, TakeTurn
from domo_agora.course.progress import progress
from domo_agora.deciding import decision_on
from domo_agora.facts import Facts, Round, Ruling, Standing, Taken
from domo_contracts.discrepancies import discrepancies
from domo_contracts.landings import Stage
from domo_contracts.pipelines import NewDecision, PipelineKind
from domo_contracts.turns import Check, Setback, Turn, TurnState, View, Work

NOW = datetime(2030, 1, 1, tzinfo=UTC)
PLAN = "PLAN-MARKER"
TASK = "Say goodbye with --bye."


def finding(file="app.py", severity="high", claim="It is wrong.", **fields):
    return {"file": file, "first_line": 1, "severity": severity, "claim": claim, "evidence": "I ran it.", **fields}


def found(*findings):
    return json.dumps({"findings": findings})


def stances(*responses):
    """Each is the other's finding, the stance, and for a link its own."""
    keys = ("finding", "stance", "own")
    return json.dumps({"responses": [dict(zip(keys, each, strict=False), reason="I ran it.") for each in responses]})


def objects(text="No."):
    return json.dumps({"ratify": False, "objections": [text]})


USUAL = {
    "triage": '{"pipeline": "fast", "reason": "It is small."}',
    **dict.fromkeys(("plan", "critique", "merge", "implement", "fix", "repair"), PLAN),
    "ratify": '{"ratify": true}',
    "review": found(),
    "audit": found(),
    "cross": stances(),
}


def work_of(content, message=""):
    tree, commit = (hashlib.sha1(text.encode()).hexdigest() for text in (content, f"commit {content}{message}"))
    return Work(commit=commit, tree=tree, fork="f" * 40, changed=["app.py"] if content else [])


class Bench:
    """`script` has answers by a phase's key, such as `audit-1-a`, or by its first word. A list has one for each try.

    `files` has what a branch holds after a phase. By default each phase makes a new tree.
    """

    def __init__(self, kind, script=None, *, files=None, red=(), check=True, **facts):
        gate = kind == "gate"
        self.script, self.files, self.red = script or {}, files or {}, red
        self.asked, self.ending, self.changed, self._works = [], None, None, {}
        standing = Standing(
            project="shop",
            title="Goodbye",
            gate=gate,
            author="ada" if gate else None,
            has_check=check,
            round=0,
            steps_cap=100,
            present=True,
            landing=False,
            head=None,
            outcome=None,
            landed_commit=None,
        )
        chosen = PipelineKind(kind) if kind and not gate else None
        self.facts = Facts(
            queue=1, created_at=NOW, standing=standing, agents=["ada", "bo"], chosen_kind=chosen, **facts
        )
        self.new_round("first" if gate else None)

    def stand(self, **changes):
        self.facts = self.facts.but(standing=self.facts.standing.model_copy(update=changes))
        return progress(self.facts).record

    def new_round(self, content=None, message="", **fields):
        """At the gate, the queue arrives with this content."""
        number, head = self.facts.standing.round + 1, None if content is None else self._kept(content, message).commit
        self.facts = self.facts.but(rounds=[*self.facts.rounds, Round(number=number, task=TASK, head=head, **fields)])
        self.stand(round=number, head=head)

    def come_back(self):
        self.new_round(setback=Setback(stage=Stage.CONFLICT, workspace="work-a", prompt="Rebase."))

    def _kept(self, content, message=""):
        work = work_of(content, message)
        work = work.model_copy(update={"changed": self.changed or work.changed})
        return self._works.setdefault(work.commit, work)

    def run(self, *, moves=1000, pick=lambda moves: moves[0]):
        """One move at a time, from facts that have been through JSON, as after a restart."""
        self.ending = None
        for _ in range(moves):
            self.facts = Facts.model_validate_json(self.facts.beginning().model_dump_json())
            now = progress(self.facts)
            assert discrepancies(now.record) == []
            if not now.moves or not self._make(pick(now.moves)):
                break
        return progress(self.facts).record

    def decide(self, action, **fields):
        record = progress(self.facts).record
        decision = decision_on(record, NewDecision(**{"action": action, "tree": record.tree, **fields}), NOW)
        self.facts = self.facts.but(
            rulings=[*self.facts.rulings, Ruling(round=self.facts.standing.round, decision=decision)]
        )
        return self.run()

    @property
    def keys(self):
        return [request.key.partition("@")[0].removesuffix(".1") for request in self.asked]

    def prompt(self, key):
        return self.asked[self.keys.index(key)].prompt

    def _make(self, move):
        number = self.facts.standing.round
        if isinstance(move, TakeTurn):
            assert move.request.key not in self.facts.turns, "A finished turn is asked for again."
            self.asked.append(move.request)
            self.facts = self.facts.but(turns=self.facts.turns | {move.request.key: self._take(move)})
        elif isinstance(move, RunCheck):
            passed = all(work_of(content).commit != move.commit for content in self.red)
            check = Check(run=1, passed=passed, output="1 failed" * (not passed))
            self.facts = self.facts.checked(
                number, move.commit, check if self.facts.standing.has_check else Check(run=None, passed=None)
            )
        elif isinstance(move, ReadWork):
            self.facts = self.facts.in_round(number, work=self._works[move.commit])
        else:
            self.ending = move
        return self.ending is None

    def _take(self, move):
        request = move.request
        phase, _, attempt = request.key.partition("@")[0].partition(".")
        word = phase.partition("-")[0]
        text = self.script.get(phase, self.script.get(word, USUAL[word]))
        text = text[int(attempt) - 1] if isinstance(text, list) else text
        work = (
            self._kept(self.files.get(phase, phase), phase * (phase in self.files))
            if request.view is View.BRANCH
            else move.work
        )
        turn = Turn(
            key=request.key,
            step=len(self.asked),
            agent=request.agent,
            state=TurnState.DONE,
            text=text(request) if callable(text) else text,
            work=work,
            tree_read=self.files.get(f"read by {phase}", work and work.tree),
        )
        try:
            return Taken(turn=turn, answer=move.read(turn))
        except answers.Malformed as error:
            return Taken(turn=turn, fault=str(error))
