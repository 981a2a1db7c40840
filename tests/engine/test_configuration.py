"""Projects, agents and roles."""


async def test_a_project_takes_its_defaults_and_changes_field_by_field(world):
    op = world.operator
    remote = await world.add_project("scratch")
    project = await op.post(
        "/projects", name="shop", repo=str(remote), check="make\r\nmake test\r\n", setup=" ", forge=None
    )
    wanted = {"base": "main", "min_docs": ["plan", "roadmap", "progress"], "landing": "confirm", "setup": None}
    assert project == project | wanted | {"check": "make\nmake test"}
    assert await op.patch("/projects/shop", check=None) == project | {"check": None}
    assert (await op.refused("POST", "/projects", name="shop", repo=str(remote)))["code"] == "name_taken"
    assert "trunk" in (await op.refused("PATCH", "/projects/shop", base="trunk"))["detail"]
    assert (await op.get("/projects/shop"))["base"] == "main"


async def test_what_is_in_use_cannot_be_removed_and_what_is_removed_stays_in_the_record(world, op):
    queue = await op.propose("Work.")
    for path in ("/projects/shop", "/agents/claude"):
        assert f"Queue {queue}" in (await op.refused("DELETE", path))["detail"]
    await op.post(f"/queues/{queue}/reject")
    for path in ("/projects/shop", "/agents/claude"):
        await op.delete(path)
        assert (await op.refused("GET", path))["status"] == 404
    await op.post("/agents", name="claude", harness="codex")
    found = await op.queue(queue)
    assert (found["project"], found["agent"]) == ("shop", "claude")


async def test_a_repositorys_credential_cannot_be_given_to_an_agent(op):
    await op.put("/secrets/forge", value="dummy-token")
    await op.patch("/projects/shop", credential="forge")
    assert (await op.refused("PATCH", "/agents/claude", secrets={"TOKEN": "forge"}))["status"] == 403
    assert "nothing" in (await op.refused("PATCH", "/agents/claude", secrets={"TOKEN": "nothing"}))["detail"]
    assert (await op.get("/agents/claude"))["secrets"] == {}


async def test_bad_settings_are_refused_with_the_field(op):
    refusals = {
        "command": ("/agents", {"name": "a", "harness": "command"}),
        "base_url": ("/agents", {"name": "a", "harness": "claude", "base_url": "localhost:80"}),
        "secrets.PATH": ("/agents", {"name": "a", "harness": "claude", "secrets": {"PATH": "x"}}),
        "repo": ("/projects", {"name": "a", "repo": "https://me:hunter2@example.invalid/a.git"}),
        "name": ("/projects", {"name": "../a", "repo": "/a"}),
    }
    for field, (path, body) in refusals.items():
        refusal = await op.refused("POST", path, **body)
        assert (refusal["status"], refusal["detail"].partition(":")[0]) == (422, field)
        assert "hunter2" not in refusal["detail"]


async def test_a_role_reaches_the_sandbox(op, sandbox):
    await op.put("/roles/rust", read_paths=["/opt/rust"])
    await op.put("/roles/rust", tools=["shell"])
    await op.start("Work.", role="rust")
    role = (await sandbox.turn()).order.role
    assert (role.read_paths, role.tools) == (["/opt/rust"], ["shell"])
