"""A queue from its acceptance to its landing, with the real CLIs."""

import asyncio

import pytest

from tests.doubles.model_server import Run, Say
from tests.doubles.script import INPUT_TOKENS, OUTPUT_TOKENS
from tests.support.repositories import bare_remote, checkout, git


def committing(name):
    return f"echo {name} > {name}.txt && git add {name}.txt && git commit -qm 'Add {name}'"


@pytest.mark.parametrize("harness", ["claude", pytest.param("codex", marks=[pytest.mark.slow, pytest.mark.exhaustive])])
async def test_three_steps_land_from_one_session_across_a_cap_and_a_restart(stack, model, harness):
    documents = "for name in plan roadmap progress; do echo Text. | domo-door write $name; done"
    deliver = "domo-door deliver --brief 'Added {0}.' --artifact {0}.txt".format
    model.when("Make one", Run(committing("one")), Run(deliver("one")), Say("The password is swordfish."))
    model.when("Make two", Run(committing("two")), Run(deliver("two")))
    model.when("Make three", Run(committing("three")), Run(documents), Run(deliver("three")))
    op, remote = stack.operator, bare_remote(stack.folder / "shop.git")
    await stack.up()
    await stack.add_agent(harness, model)
    await op.post("/projects", name="shop", repo=str(remote), check="cat one.txt two.txt three.txt", landing="auto")

    queue = await op.start("Make one.", "Make two.", "Make three.", cap=2)
    capped = await op.until(queue, reason="step_cap")
    assert capped["steps_used"] == 2
    assert "Done:\n- Added one.\n- Added two.\n\nMissing:\n- Make three.\n" in capped["progress"]

    assert await stack.down() == 0
    await stack.up()
    await op.post(f"/queues/{queue}/accept", steps_cap=3)
    landed = await op.until(queue, outcome="landed")

    assert git(remote, "rev-parse", "main") == landed["landed_commit"]
    assert git(remote, "log", "--format=%s", "main").split("\n") == ["Add three", "Add two", "Add one", "Begin"]
    third = next(request for request in model.requests if "Make three" in request.prompt)
    assert "swordfish" not in third.prompt
    assert "The password is swordfish." in third
    assert {request.session for request in model.requests} == {capped["session_id"], landed["session_id"]}
    assert capped["session_id"] == landed["session_id"]
    asked = len(model.requests)
    usage = landed["usage"]
    assert (usage["input_tokens"], usage["output_tokens"]) == (asked * INPUT_TOKENS, asked * OUTPUT_TOKENS)
    assert (usage["cost_usd"] is None) == (harness == "codex")


@pytest.mark.slow
@pytest.mark.exhaustive
async def test_three_queues_confirmed_in_turn_all_land_on_a_bare_remote_and_on_a_checkout(stack):
    op = stack.operator
    repositories = {"bare": bare_remote(stack.folder / "bare.git"), "local": checkout(stack.folder / "local")}
    await stack.up()
    await stack.add_script(f"name=$(grep -o 'file_[a-z]' | head -1); {committing('$name')}; echo Added.")
    names = ["file_a", "file_b", "file_c"]

    async def land_three(project):
        repository = repositories[project]
        await op.post("/projects", name=project, repo=str(repository), check="ls file_*", min_docs=[])
        queues = [await op.start(f"Add {name}.", project=project) for name in names]
        waiting = [await op.until(queue, reason="confirm") for queue in queues]
        assert git(repository, "rev-list", "--count", "main") == "1"
        for queue in waiting:
            await op.post(f"/queues/{queue['id']}/land", commit=queue["head"])
            await op.until(queue["id"], outcome="landed")
        assert git(repository, "ls-tree", "--name-only", "main").split() == ["README.md", *(f"{n}.txt" for n in names)]

    await asyncio.gather(*map(land_three, repositories))
    assert (repositories["local"] / "file_c.txt").read_text() == "file_c\n"
    assert git(repositories["local"], "status", "--porcelain") == ""


@pytest.mark.slow
async def test_the_model_is_told_why_it_was_refused_and_a_conflict_returns_to_its_session(stack, model):
    op, remote = stack.operator, bare_remote(stack.folder / "shop.git")
    outside = f"{remote}.clone"

    def meanwhile(_):
        (stack.folder / "shop.git.clone/one.txt").write_text("theirs\n")
        git(outside, "add", "one.txt")
        git(outside, "commit", "-m", "Theirs")
        git(outside, "push", "origin", "main")
        return Run("echo A shop. | domo-door write plan && domo-door deliver --brief Mended.")

    resolve = "git rebase origin/main; echo both > one.txt; git add one.txt; GIT_EDITOR=true git rebase --continue"
    model.when("Make one", Run(committing("one")), Run("domo-door deliver --brief Done. --artifact imaginary.txt"))
    model.when("The review refused", meanwhile)
    model.when("it conflicts with", Run(resolve), Run("domo-door deliver --brief Resolved."))
    await stack.up()
    await stack.add_agent("claude", model)
    await op.post("/projects", name="shop", repo=str(remote), check="true", landing="auto", min_docs=["plan"])

    landed = await op.until(await op.start("Make one."), outcome="landed")
    assert [(step["origin"], step["state"]) for step in landed["steps"]] == [
        ("planned", "refused"),
        ("refusal", "done"),
        ("repair", "done"),
    ]
    _, refusal, repair = dict.fromkeys(request.prompt for request in model.requests)
    assert "`imaginary.txt`" in refusal
    assert "The document `plan` has no text" in refusal
    assert "```\none.txt\n```" in repair
    assert len({request.session for request in model.requests}) == 1
    assert git(remote, "show", "main:one.txt") == "both"
