"""What the room is told of the work, and what the operator's phone is told of the room."""

import pytest

from domo_contracts.room import NewsItem
from domo_engine.models import InboxRow
from domo_engine.notifications.wording import message_about
from domo_hub.notices import wording
from tests.hub.members import refusal
from tests.support.played_sandbox import sandbox, sandboxes  # noqa: F401


@pytest.mark.slow
async def test_notices_begin_when_asked_for_come_once_and_are_no_turns(room, sandbox):  # noqa: F811
    world, operator = room.world, room.operator
    await world.add_project()
    await operator.post("/agents", name="claude", harness="claude")
    ada = await room.join("ada")
    queue = await operator.start("Add a hat", title="A *hat*")
    turn = await sandbox.turn()
    assert await refusal(world.door_url, turn.task.token) == 403
    await turn.deliver("Asked before the notices", status="blocked")
    await operator.until(queue, reason="question")

    await operator.patch("/room", notices=True, turn_limit=1)
    await operator.post(f"/queues/{queue}/messages", text="Go on")
    await (await sandbox.turn()).deliver("Red, or [blue](https://example.org)?", status="blocked")
    question = await ada.next("message")
    assert question["sender"] == {"name": "system", "kind": "system"}
    assert question["text"] == (
        r"Queue 1 of shop, “A \*hat\*”, has a question for the operator: Red, or \[blue\](https://example.org)?"
    )

    await world.add_project("blog")
    await operator.patch("/agents/ada", projects=["blog"])
    await world.stop("hub")
    await operator.post(f"/queues/{queue}/messages", text="Red")
    await (await sandbox.turn()).deliver(files={"hat.txt": "Red\n"})
    await operator.until(queue, reason="confirm")
    await operator.post(f"/queues/{queue}/land")
    await operator.until(queue, outcome="landed")
    await world.start("hub")
    assert await ada.texts(1) == ["Queue 1 has landed."]
    state = await operator.patch("/room", notices=False)
    assert (state["head"], state["turns"], state["paused"], state["notices"]) == (2, 0, False, False)


def test_a_notice_says_no_more_than_every_member_may_see():
    item = NewsItem(queue=1, project="shop", title="A hat", landed_commit="c0ffee" * 5, question=None, hidden_from=[7])
    assert wording(item, {6}) == "Queue 1 of shop, “A hat”, has landed as `c0ffeec0`."
    assert wording(item.model_copy(update={"question": "Red?"}), {6, 7}) == "Queue 1 has a question for the operator."


def test_a_keyed_item_is_notified_with_its_own_title_and_link():
    item = InboxRow(key="room.request.7", kind="room_request", title="A request", detail="@here\nb", link="/ui/room")
    message = message_about(item, None, "https://domo.test")
    assert (message.title, message.body) == ("A request", "@\u200bhere b\nhttps://domo.test/ui/room")
