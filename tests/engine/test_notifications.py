"""Notifications, through the real Apprise to a server on loopback."""

import asyncio
import sys

import pytest
from pydantic import SecretStr

from domo_contracts.errors import Unavailable
from domo_engine.main import running
from domo_engine.notifications.notifier import TRIES, Notifier
from tests.support.operator import PASSPHRASE
from tests.support.waiting import eventually

QUICK = {"notify_seconds": 0.05}


async def all_sent(world, channel):
    async def none_left():
        return not await world.sql("SELECT 1 FROM engine.notifications WHERE channel = %s", channel)

    await eventually(none_left, within=15)


@pytest.mark.slow
async def test_each_new_item_is_told_once_as_text_whatever_other_channels_and_engines_do(op, world, hooks):
    await world.restart("engine", url="https://domo.example", **QUICK)
    await op.propose("From before there was a channel")
    urls = {"a-silent": hooks.url("silent"), "phone": hooks.url("phone") + "&format=html"}
    await asyncio.gather(*(op.put(f"/notifications/{name}", url=url) for name, url in urls.items()))

    async with running(world.services["engine"].settings):
        first = await op.propose("Make it\n<b>bold</b>\x1b[2J", title="<i> [x](y) @here")
        second = await op.propose("More")
        await all_sent(world, "phone")

    told = {each["title"]: each["message"] for each in hooks.got["phone"]}
    assert sorted(hooks.titles("phone")) == [f"Queue {first} is proposed", f"Queue {second} is proposed"]
    assert told[f"Queue {first} is proposed"].replace("&nbsp;", " ").split("<br/>") == [
        "shop: &lt;i&gt; [x]\u200b(y) @\u200bhere",
        "1. Make it &lt;b&gt;bold&lt;/b&gt; [2J",
        f"https://domo.example/ui/queues/{first}",
    ]
    assert "apprise" not in sys.modules

    # An engine that stops in the middle of a send leaves what a killed one does: a row that is put off.
    await eventually(lambda: hooks.got["silent"])
    await op.post(f"/queues/{second}/reject")
    await op.put("/notifications/a-silent", url=hooks.url("mended"))
    await world.stop("engine")
    await world.sql("UPDATE engine.notifications SET due_at = now()")
    await world.start("engine", **QUICK)
    await all_sent(world, "a-silent")
    assert set(hooks.titles("mended")) == {f"Queue {first} is proposed"}


@pytest.mark.slow
async def test_a_reboot_reports_the_locked_vault_unless_a_file_unlocks_it(op, world, hooks, tmp_path):
    await op.put("/secrets/key", value="not a real key")
    await op.patch("/agents/claude", secrets={"ANTHROPIC_API_KEY": "key"})
    queue = await op.start("Work")
    await op.put("/notifications/phone", url=f"ntfy://{hooks.host}/night?mode=private")
    (tmp_path / "passphrase").write_text(PASSPHRASE)

    await world.stop("engine")
    await world.restart("vault", passphrase_file=tmp_path / "passphrase")
    await world.start("engine", notify_seconds=1)

    async def came_and_went():
        return (await op.event_types(queue)).count("inbox.settled") >= 2

    await eventually(came_and_went)
    await all_sent(world, "phone")
    assert not hooks.got

    await world.stop("engine")
    await world.restart("vault")
    await world.start("engine", **QUICK)
    await op.until(queue, reason="vault_locked")
    await all_sent(world, "phone")
    [told] = hooks.got[""]
    assert (told["topic"], told["title"]) == ("night", f"Queue {queue} waits for the locked vault")
    assert told["message"].endswith(f"Log in to unlock the vault.\n{world.url}/ui/queues/{queue}")
    assert (await op.get("/vault"))["state"] == "locked"


@pytest.mark.slow
async def test_a_failure_is_tried_again_within_bounds_and_shown_without_the_urls_secrets(op, world, hooks, caplog):
    await world.restart("engine", **QUICK)
    hooks.statuses[""] = 403
    await op.put("/notifications/phone", url=f"ntfy://me:hunter2@{hooks.host}/my-s3cret_topic?mode=private")
    await op.propose("Work")
    await eventually(lambda: len(hooks.got[""]) > 1)
    await world.sql("UPDATE engine.notifications SET tries = %s", TRIES - 1)
    await all_sent(world, "phone")
    assert len(hooks.got[""]) < TRIES

    [channel] = await op.items("/notifications")
    assert (channel["service"], channel["sent_at"]) == ("ntfy", None)
    assert "'…'" in channel["error"]
    assert "error=403" in channel["error"]
    stored = await world.sql("SELECT channels::text, encode(sealed_url, 'escape') FROM engine.channels")
    everything = f"{channel} {stored} {await op.items('/events')} {caplog.text}"
    assert "s3cret" not in everything
    assert "hunter2" not in everything

    await world.restart("engine", host_key=SecretStr("another"))
    refusal = await op.refused("POST", "/notifications/phone/test")
    assert refusal["code"] == "not_sent"
    assert "another host key" in refusal["detail"] == (await op.items("/notifications"))[0]["error"]


@pytest.mark.slow
async def test_a_send_that_finds_the_database_away_is_tried_again_at_once(op, world, hooks, monkeypatch, log):
    async def away(*_):
        monkeypatch.setattr(Notifier, "_send_next", send_next)
        raise Unavailable("The database does not answer.")

    send_next = Notifier._send_next
    await world.restart("engine", **QUICK)
    await op.put("/notifications/phone", url=hooks.url("phone"))
    monkeypatch.setattr(Notifier, "_send_next", away)
    await op.propose("Work")
    await eventually(lambda: hooks.got["phone"], within=45)  # The timer alone would take a minute.
    assert "Traceback" not in log.getvalue()
