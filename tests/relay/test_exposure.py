"""A key that one agent keeps out of the cage can enter it with another."""


async def test_the_operator_is_told_when_another_agent_takes_the_same_key_into_the_cage(world):
    op, secrets = world.operator, {"ANTHROPIC_API_KEY": "key"}
    await op.put("/secrets/key", value="sk-the-real-key")
    await op.post("/agents", name="ada", harness="claude", secrets=secrets)
    await op.post("/agents", name="bob", harness="acp", preset="opencode", model="m", secrets=secrets)
    assert "the same secret enters the cage with bob," in (await op.get("/agents/ada"))["exposure"]

    await op.patch("/agents/bob", base_url="http://models.test")
    assert ["enters the cage" in agent["exposure"] for agent in await op.items("/agents")] == [False, False]
