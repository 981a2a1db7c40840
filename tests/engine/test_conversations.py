"""Conversations: no acceptance, a step for each message, slots of their own, and a pause when all is answered."""

from domo_contracts.orders import CheckoutMode, Session
from domo_contracts.runs import EndCause

SESSION = Session(id="chat")


async def test_each_message_is_one_step_in_one_session_whatever_the_work_slots(op, sandbox):
    await op.patch("/settings", external_slots=0, internal_slots=0)
    await op.put("/projects/shop/documents/plan", text="Sell hats.")
    await op.patch("/projects/shop", min_docs=["plan", "progress"])
    await op.post("/agents", name="cheap", harness="claude", model="haiku")
    chat = await op.post("/queues", project="shop", title="Talk", kind="conversation", agent="cheap")
    assert (chat["reason"], chat["role"], chat["steps_cap"]) == ("idle", "worker-internal", 0)
    path = f"/queues/{chat['id']}"
    assert "no acceptance" in (await op.refused("POST", f"{path}/accept", steps_cap=5))["detail"]

    await op.post(f"{path}/messages", text="/clear What do we sell?")
    await op.post(f"{path}/messages", text="And why?")
    turn = await sandbox.turn()
    assert turn.order.checkout.mode == CheckoutMode.BASE
    assert turn.task.prompt.startswith("You are working")
    assert "Sell hats." in turn.task.prompt
    assert "And why?" not in turn.task.prompt
    assert (await op.get("/settings"))["running"]["conversation"] == 1
    proposed = await turn.door.post("/proposals", title="Add caps", steps=["Add caps."])
    await turn.end(last_words="Hats.", session=SESSION, commit="a" * 40)

    turn = await sandbox.turn()
    assert turn.task.session == SESSION
    assert "Sell hats." not in turn.task.prompt
    await turn.end(last_words="They sell.", session=SESSION)
    chat = await op.get(path)
    assert (chat["reason"], chat["steps_used"], chat["steps_cap"], chat["head"]) == ("idle", 2, 2, None)
    assert [step["brief"] for step in chat["steps"]] == ["Hats.", "They sell."]
    [card] = chat["children"]
    assert (card["id"], card["state"], card["step"]) == (proposed["id"], "proposed", chat["steps"][0]["id"])
    work = await op.queue(card["id"])
    assert (work["role"], work["agent"]) == ("worker-external", None)
    assert [item["queue"] for item in await op.items("/inbox")] == [card["id"]]
    assert await sandbox.is_idle()
    assert (await op.post(f"{path}/cancel"))["outcome"] == "done"


async def test_an_interrupt_drops_the_question_and_a_lost_session_is_told_the_talk(op, sandbox):
    chat = (await op.post("/queues", project="shop", title="Talk", kind="conversation", steps=["Hello"]))["id"]
    await (await sandbox.turn()).end(last_words="Good day.", session=SESSION)
    await op.post(f"/queues/{chat}/messages", text="Read everything.")
    turn = await sandbox.turn()
    await op.post(f"/queues/{chat}/messages", text="Only the README.", interrupt=True)
    assert (await sandbox.renew(turn.lease)).stop == [turn.lease]
    await turn.end(EndCause.STOPPED, session=SESSION)

    await (await sandbox.turn()).end(EndCause.SESSION_LOST)
    turn = await sandbox.turn()
    assert turn.task.session is None
    assert all(text in turn.task.prompt for text in ("Hello", "Good day.", "Only the README."))
    await turn.end(EndCause.FAILED, detail="The model refused.")
    assert (await op.queue(chat))["reason"] == "failed"
    await op.post(f"/queues/{chat}/messages", text="Never mind.")
    await (await sandbox.turn()).end(last_words="Very well.")
    assert [step["state"] for step in (await op.queue(chat))["steps"]] == ["done", "cancelled", "cancelled", "done"]
