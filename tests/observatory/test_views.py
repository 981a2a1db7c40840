"""A record as the HTML report and the terminal show it."""

from datetime import timedelta
from html.parser import HTMLParser
from types import SimpleNamespace

from domo_cli.views.pipelines import standing
from domo_contracts.pipelines import Question
from domo_contracts.queues import Message
from domo_contracts.reports import Report
from domo_gateway.ui.observatory import exported, shown
from domo_gateway.ui.rendering import render
from domo_gateway.ui.waterfall import Bar, bars
from tests.observatory.records import BEGAN, FIRST, record, retold

MARKUP = '</title></pre>"><script src="//a.test/x"></script><img src=x onerror=x> ![i](https://a.test/i) \x1b[2J\u202e'


class Read(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self._texts = [], []
        self.feed(html.decode())
        self.text = " ".join(" ".join(self._texts).split())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self._texts.append(data)


async def test_the_html_report_says_where_each_finding_came_from():
    pipeline = record()
    page = Read((await exported(pipeline)).body)

    for said in (
        "Refused The audit has 3 findings.",
        "The blind audit caught 1 defect that the review missed. In earlier work, the blind audit caught 1 defect",
        "Critical Cross-validated The review missed it",
        f"codex Discovery audit 1-B1 tree {FIRST[:8]}",
        "claude Cross-review links 1-B1 to its own 1-A1 The same defect.",
        "Consensus Outside the change",
        "refutes 2-B1 The order's row is locked by then.",
        "shop/refunds.py:14-15 12 def refund",
        "Implementation claude 6 min 50 s $1.37",
        "Critique by codex It says nothing of currencies",
        "There is no JSON object. Looks fine to me!",
        "Void: the work changed Support needs it today.",
        Report.of(pipeline).sha256,
    ):
        assert said in page.text
    assert sum(attributes.get("class") == "line marked" for _, attributes in page.elements) == 2 * 4


async def test_the_html_report_stands_alone_and_agents_text_stays_text():
    page = Read((await exported(retold(record(), MARKUP))).body)
    tags = [tag for tag, _ in page.elements]
    attributes = [(name, value) for _, found in page.elements for name, value in found.items()]

    assert not {"script", "img", "link", "use", "form", "iframe"} & set(tags)
    assert tags.count("style") == 1
    assert not [name for name, _ in attributes if name in ("src", "style") or name.startswith("on")]
    links = {value for name, value in attributes if name == "href"}
    assert links - {f"#{value}" for name, value in attributes if name == "id"} == {"https://a.test/i"}
    assert "url(" not in page.text
    assert '<script src="//a.test/x">' in page.text
    assert not {"\x1b", "\u202e"} & set(page.text)


def in_a_terminal(pipeline, messages=()):
    return "\n".join(map(str, standing(pipeline, SimpleNamespace(id=7, messages=messages))))


async def test_whoever_is_asked_to_decide_is_told_of_a_message_that_no_agent_has_read():
    pipeline = record()
    messages = [Message(id=1, text="Heeded.", at=BEGAN, step=3), Message(id=2, text="Use <b>yen.", at=BEGAN, step=None)]
    values = await shown(pipeline) | {"exported": False, "queue": SimpleNamespace(messages=messages)}
    page = Read((await render("pipelines/question", **values)).body)

    for said in (page.text, " ".join(in_a_terminal(pipeline, messages).split())):
        assert "No agent has read these messages of yours. A fix would: - Use <b>yen." in said
        assert "Heeded" not in said
    assert "No agent has read" not in in_a_terminal(pipeline, messages[:1])


def test_a_choice_is_suggested_only_while_it_can_be_made():
    stuck = record().model_copy(update={"question": Question(key="obstacle", detail="No such agent.", actions=[])})

    assert "agora choose" not in in_a_terminal(stuck)
    assert "agora choose" in in_a_terminal(stuck.model_copy(update={"examinations": [], "phases": stuck.phases[:1]}))


def test_the_waterfall_keeps_overlaps_and_cuts_out_waits():
    def phase(key, start, seconds):
        began = None if start is None else BEGAN + timedelta(seconds=start)
        return record().phases[0].model_copy(update={"key": key, "started_at": began, "seconds": seconds})

    phases = [phase("a", 0, 40), phase("b", 10, 20), phase("check", None, 9), phase("next day", 86_400, 50.2)]

    assert bars(phases) == {"a": Bar(0, 40.8), "b": Bar(10, 20.8), "check": Bar(40, 9.8), "next day": Bar(49, 51)}
    assert bars([phase("just begun", 0, 0), phase("waits", None, 0)]) == {"just begun": Bar(0, 0.8)}
