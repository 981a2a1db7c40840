from domo_contracts.calls import SANDBOX
from domo_contracts.orders import END_RUN, Ending
from domo_contracts.runs import EndCause
from tests.support.edge import api_client, assert_odd_input_is_never_our_fault, live_run, ok, problem
from tests.support.servers import bus_as

PROPOSAL = {"title": "More work", "steps": ["Do it"]}


async def test_an_agent_works_through_the_door_until_its_run_ends(world):
    order = await live_run(world)
    async with api_client(world.wiring.options.door_port, order.task.token) as agent:
        assert ok(await agent.get("/assignment"))["step"]["prompt"] == "First"
        for _ in range(2):
            ok(await agent.post("/notes", content='{"text": "Halfway"}', headers={"Idempotency-Key": "once"}))

        await world.operator.put("/projects/shop/documents/plan", text="The operator's")
        problem(await agent.put("/documents/plan", json={"text": "Blind"}), 409, "stale_document")
        assert ok(await agent.get("/documents/plan"))["text"] == "The operator's"
        assert ok(await agent.put("/documents/plan", json={"text": "Mine"}))["version"] == 2
        assert [item["author"] for item in ok(await agent.get("/documents"))["items"]] == ["worker"]

        proposed = ok(await agent.post("/proposals", json=PROPOSAL), 201)["id"]
        assert (await world.operator.queue(proposed))["state"] == "proposed"
        receipt = ok(await agent.post("/deliver", json={"brief": "Done"}))
        step = (await world.operator.queue(order.checkout.queue))["steps"][0]
        assert (step["id"], [note["text"] for note in step["notes"]]) == (receipt["step"], ["Halfway"])

        async with bus_as(world.wiring, SANDBOX) as sandbox:
            await sandbox.call(END_RUN, Ending(lease=order.lease, cause=EndCause.FINISHED))
        problem(await agent.get("/assignment"), 401, "unauthorized")


async def test_a_token_opens_only_its_own_port(world):
    order = await live_run(world)
    operators = world.operator.http.headers["Authorization"]
    async with api_client(world.wiring.options.door_port) as door:
        assert "DOMO_TOKEN" in problem(await door.post("/deliver", content="{"), 401, "unauthorized")
        for token in (operators, f"Bearer {order.ticket}"):
            problem(await door.get("/assignment", headers={"Authorization": token}), 401, "unauthorized")

    as_agent = await world.operator.http.get("/queues", headers={"Authorization": f"Bearer {order.task.token}"})
    problem(as_agent, 401, "unauthorized")


async def test_odd_input_is_never_our_fault(world):
    order = await live_run(world)
    bodies = {"Delivery": {"brief": "Done"}, "NewNote": {"text": "x"}, "AgentEdit": {"text": "x"}, "Proposal": PROPOSAL}
    bodies["NewBooking"] = {"step": 1}

    async with api_client(world.wiring.options.door_port, order.task.token) as agent:
        await assert_odd_input_is_never_our_fault(agent, bodies)
