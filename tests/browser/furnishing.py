"""An installation in the middle of an ordinary week: made-up work, put through the real services."""

from datetime import UTC, datetime, timedelta

from domo_contracts.runs import EndCause, Usage
from tests.hub.members import Room
from tests.observatory.playing import found, play, started
from tests.proxy.workers import Worker
from tests.support.operator import Operator

ORDERS = '''"""The orders page."""

from shop.db import session
from shop.models import Order


def orders(shop_id: int, page: int = 1):
    query = session.query(Order).filter_by(shop_id=shop_id)
    return query.order_by(Order.created_at.desc()).paginate(page, 50)
'''
EXPORTING = (
    ORDERS.replace("from shop.db", "import csv\n\nfrom shop.db").replace("page, 50", "page, 100")
    + '''

def export(shop_id: int, out) -> None:
    """Write every order as CSV."""
    writer = csv.writer(out)
    writer.writerow(["id", "placed", "total"])
    # In batches: some shops have millions.
    for order in session.query(Order).filter_by(shop_id=shop_id).yield_per(1000):
        writer.writerow([order.id, order.created_at.isoformat(), order.total])
'''
)
PLAN = """# The shop

A storefront for **small sellers**, in Python and PostgreSQL.

## Decisions

- Money is stored in cents, never as a float.
- Every page works without JavaScript.

| part | owner of | tested by |
|---|--:|---|
| `orders` | the order's life | `tests/test_orders.py` |

```sh
make test  # takes about a minute, and needs nothing but a running database on this machine
```
"""
ANSWER = """`orders` filters by shop and sorts by date, and **no index** covers both, so PostgreSQL reads every order.

```sql
CREATE INDEX ON orders (shop_id, created_at);
```

I have proposed that as a queue."""
TRANSCRIPT = (
    {"kind": "prompt", "text": "You are working for Maggiordomo, which runs coding agents unattended."},
    {"kind": "text", "text": "I'll start with how the search builds its query."},
    {"kind": "tool_call", "tool": "shell", "text": "grep -rn 'ilike' shop/search.py"},
    {"kind": "tool_result", "text": "41:    query = query.filter(Product.name.ilike(f'%{term}%'))"},
    {"kind": "text", "text": "A leading wildcard can't use the index. A **trigram** index can, so I'll add one."},
    {"kind": "tool_call", "tool": "Edit", "text": "migrations/0042_trigram.py"},
    {"kind": "tool_call", "tool": "shell", "text": "pytest -q tests/test_search.py"},
    {"kind": "tool_result", "text": "FAILED tests/test_search.py::test_accents\n1 failed, 11 passed", "failed": True},
)


def used(thousands):
    return Usage(input_tokens=thousands * 1000, output_tokens=thousands * 40, cost_usd=thousands / 400)


async def _leave_running(world, turn, *entries):
    """Nothing renews its lease while the pages are read."""
    await turn.write(*entries)
    await world.sql("UPDATE engine.runs SET lease_until = now() + interval '1 hour' WHERE id = %s", turn.lease.run)


async def _furnish_the_night(world, sandbox, landed):
    """A conversation, a failing job, a contest, a spent budget, a spent quota and a booking."""
    op = world.operator
    await op.patch("/settings", daily_budget={"usd": 40, "tokens": 20_000_000})
    await op.post("/contest", queue=landed, reason="Refunds are still a cent off.")
    job = await op.post(
        "/cron",
        project="shop",
        name="nightly",
        schedule="30 2 * * MON-FRI",
        timezone="Europe/Rome",
        command="make test",
    )
    for cause in (EndCause.FINISHED, EndCause.FAILED):
        firing = await op.post(f"/cron/{job['id']}/run")
        turn = await sandbox.turn()
        await turn.end(cause, detail="It exited with 2.", last_words=TRANSCRIPT[-1]["text"], commit="5e541a4d" * 5)

    costly = await op.propose("Translate every page.", "Proofread them.", title="Translate the shop", agent="claude")
    await op.post(f"/queues/{costly}/accept", steps_cap=4, budget={"usd": 2, "seconds": 3600})
    await (await sandbox.turn()).deliver("Italian is done.", {"it.po": ""}, used(900))

    chat = await op.propose(
        "Why is the orders page slow?", title="The orders page", kind="conversation", agent="claude"
    )
    turn = await sandbox.turn()
    await turn.door.post("/proposals", title="Index orders by shop", steps=["Add the index.", "Measure the page."])
    await turn.end(last_words=ANSWER, usage=used(24))
    await op.post(f"/queues/{chat}/messages", text="Does the search have the same problem?")
    await _leave_running(world, await sandbox.turn(), *TRANSCRIPT[:4])

    await op.start("Write the alt texts.", title="Describe the product images", agent="codex")
    resets_at = datetime.now(UTC) + timedelta(hours=3)
    await (await sandbox.turn()).finish(EndCause.QUOTA, detail="The usage limit is reached.", resets_at=resets_at)

    laptop = Operator(world.door_url)
    async with laptop.http:
        token = (await op.post("/agents", name="laptop", harness="remote"))["token"]
        laptop.http.headers["Authorization"] = f"Bearer {token}"
        booked = await op.start("Try the checkout on a real phone.", title="Test on a phone", role="free")
        await laptop.post("/book", step=(await op.queue(booked))["steps"][0]["id"], ttl_seconds=3600)
    return {
        "queue-over-budget": f"/ui/queues/{costly}",
        "queue-booked": f"/ui/queues/{booked}",
        "queue-conversation": f"/ui/queues/{chat}",
        "queue-firing": f"/ui/queues/{firing['queue']}",
        "bookings": "/ui/bookings",
        "chats": "/ui/chat",
        "chat": f"/ui/chat/{chat}",
        "jobs": "/ui/cron",
        "new-job": "/ui/cron/new?task=prompt",
        "job": f"/ui/cron/{job['id']}",
    }


async def _furnish_the_room(world):
    room = Room(world)
    await world.operator.patch("/room", turn_limit=3)
    await room.post("Checkout fails for one order in a hundred. Who can look?")
    ada, scout, _ = [await room.join(name) for name in ("ada", "scout", "night-shift")]
    await room.add("newcomer")
    await ada.send("It is a **race** in `reserve_stock`:\n\n```python\nif stock.left > 0:\n    stock.left -= 1\n```")
    await scout.send("The logs agree. All 14 failures were within 20 ms of another order.")
    await ada.send("I would make it one `UPDATE … WHERE left > 0`.")
    await scout.send("And add a test with two buyers at once.")
    await scout.put("status", state="failed", detail="The model's server answered 429: out of credit.")
    await ada.put("request", client_id="1", kind="approval", text="rm -rf build/ && make reindex")
    await ada.put(
        "request", client_id="2", kind="help", text="Which database may I use?", choices=["staging", "a copy"]
    )
    await room.shows("scout", status="failed")
    await ada.next("requested")
    await ada.next("requested")
    await room.close()
    return {
        "room": "/ui/room",
        "room-earlier": "/ui/room?until=2",
        "room-search": "/ui/room/search?q=order",
        "room-members": "/ui/room/members",
        "room-proposal": "/ui/room/messages/4/propose",
    }


async def _furnish_the_observatory(op, sandbox):
    """A pipeline that waits for a decision: a solo finding, a disputed one, and one outside the change."""
    await op.post("/agents", name="codex", harness="codex")
    queue = await started(op, "standard")
    audits = {
        "claude": found("Two partial refunds can add up to more than the order.", "Two refunds at once both pass."),
        "codex": found("`orders` ignores refunds.", file="shop/orders.py"),
    }
    responses = {
        "claude": [{"finding": "1-B1", "stance": "confirm", "reason": "It shows the full total."}],
        "codex": [{"finding": "1-A2", "stance": "refute", "reason": "The order's row is locked by then."}],
    }
    reviews = iter(("Looks fine to me!", found()))
    await play(
        sandbox,
        queue,
        review=lambda _: next(reviews),
        audit=audits.get,
        cross_review=lambda agent: {"responses": responses[agent]},
    )
    return {
        "observatory": "/ui/pipelines",
        "new-pipeline": "/ui/pipelines/new",
        "pipeline": f"/ui/pipelines/{queue}",
        "examination": f"/ui/pipelines/{queue}/examinations/1",
    }


async def furnish(world, sandbox):
    """Returns the addresses of one page of each kind."""
    op = world.operator
    await op.put("/secrets/agent-claude-key", value="dummy-key")
    await op.post("/agents", name="claude", harness="claude", secrets={"ANTHROPIC_API_KEY": "agent-claude-key"})
    await world.add_project("shop", {"shop/orders.py": ORDERS}, check="make test")
    await world.add_project("blog", min_docs=["plan", "roadmap", "progress"])
    await op.put("/projects/shop/documents/plan", text="A storefront.")
    await op.put("/projects/shop/documents/plan", text=PLAN)

    async def work(title, *steps, **fields):
        return await op.start(
            *steps, title=title, **{"cap": len(steps) + 2, "agent": "claude", **fields}
        ), await sandbox.turn()

    landed, turn = await work("Fix rounding in the basket total", "Totals are a cent off with three items.")
    await turn.deliver("Rounds once, at the end.", {"shop/basket.py": "CENTS = 100\n"}, used(120))
    await (await sandbox.turn()).end()
    await op.until(landed, reason="confirm")
    await op.post(f"/queues/{landed}/land")
    commit = (await op.until(landed, outcome="landed"))["landed_commit"]

    ready, turn = await work("Add a CSV export to the orders page", "Add the export. Stream the rows.")
    lock = "".join(f"package-{number}==1.{number}\n" for number in range(400))
    files = {"shop/orders.py": EXPORTING, "shop/requirements.lock": lock, "static/export.png": b"\x89PNG\0"}
    await turn.deliver("Added the export.", files, used(310), artifacts=["tests/test_export.py"])
    brief = "Added `export`, which streams a thousand rows at a time. A million orders take 9 s and 40 MB."
    files = {"tests/test_export.py": "def test_export(shop):\n    assert shop.export().count('\\n') == 4\n"}
    await (await sandbox.turn()).deliver(brief, files, used(95), artifacts=list(files), report="Measured twice.")
    await (await sandbox.turn()).end()
    await op.until(ready, reason="confirm")

    _, turn = await work("Take payments by card", "Add a payment step to the checkout.")
    await turn.deliver(
        "Should a failed payment keep the basket, or release the stock?", None, used(60), status="blocked"
    )
    _, turn = await work("Move the feed to Atom", "Write the feed.", "Redirect the old one.", project="blog", cap=1)
    await turn.deliver("The feed validates.", {"feed.py": "pass\n"}, used(180))
    _, turn = await work("Upgrade the site generator", "Upgrade it.", project="blog")
    await op.post("/projects/blog/hosts", allow=["pypi"])
    for url in ("http://downloads.a-rather-long-name.example.test:8081", "http://registry.example.test"):
        await Worker(world, turn).request(url)
    await turn.finish(EndCause.SETUP_FAILED, detail="The setup command `npm ci` exited with 1.\nnpm ERR! 403 Forbidden")
    observatory = await _furnish_the_observatory(op, sandbox)
    unattended = await _furnish_the_night(world, sandbox, landed)
    await op.propose("Cache the product images.", "Measure the first paint again.", title="Make the catalogue faster")
    running, turn = await work("Speed up product search", "Find why search takes 2 s, and mend it.", "Add a benchmark.")
    await _leave_running(world, turn, *TRANSCRIPT)
    await turn.door.post("/notes", text="The cause is a leading wildcard.")

    room = await _furnish_the_room(world)
    await world.sql("UPDATE engine.runs SET started_at = started_at - interval '4 minutes' WHERE kind = 'step'")
    await world.sql(
        "UPDATE engine.runs SET started_at = started_at - interval '1 day' * (6 - queue_id) * 2,"
        " ended_at = ended_at - interval '1 day' * (6 - queue_id) * 2 WHERE queue_id IN (1, 3, 4)"
    )
    await world.sql("UPDATE engine.inbox SET opened_at = opened_at - interval '11 minutes' * (20 - id)")
    # Last, so that nothing is sent; and to the test's own door, should anything be.
    await op.put("/notifications/phone", url=world.door_url.replace("http", "ntfy") + "/butler")
    subjects = ("agents", "roles", "secrets", "notifications", "access", "sandboxes")
    return {
        "inbox": "/ui",
        "queues": "/ui/queues",
        "search": "/ui/queues?q=order",
        "new-queue": "/ui/queues/new",
        "queue-running": f"/ui/queues/{running}",
        "queue-ready": f"/ui/queues/{ready}",
        "queue-landed": f"/ui/queues/{landed}",
        **unattended,
        **observatory,
        **room,
        "run": f"/ui/runs/{turn.lease.run}",
        "diff": f"/ui/queues/{ready}/diff",
        "train": "/ui/train",
        "why": f"/ui/why?commit={commit}",
        "projects": "/ui/projects",
        "new-project": "/ui/new-project",
        "project": "/ui/projects/shop",
        "project-settings": "/ui/projects/shop/settings",
        "project-hosts": "/ui/projects/blog/hosts",
        "document": "/ui/projects/shop/documents/plan",
        "history": "/ui/projects/shop/documents/plan/history",
        "editor": "/ui/projects/shop/edit?name=plan",
        "overview": "/ui/overview",
        "settings": "/ui/settings",
        **{subject: f"/ui/settings/{subject}" for subject in subjects},
        "new-remote-agent": "/ui/settings/agents?harness=remote",
        "new-acp-agent": "/ui/settings/agents?harness=acp",
        "agent-log-in": "/ui/settings/agents/claude/log-in",
        "login": "/ui/login",
        "error": "/ui/queues/999",
    }
