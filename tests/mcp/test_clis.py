"""The real CLIs as free agents: outside any cage, and set up with the commands of docs/mcp.md."""

import asyncio
import re
from pathlib import Path

import pytest

from domo_contracts.agents import Harness
from tests.doubles.model_server import Mcp, Say, cli

MANUAL = Path(__file__).parents[2] / "docs/mcp.md"


def against(model, harness):
    """The variables and the options that make the CLI take one turn with the scripted model, and call nobody else."""
    if harness == Harness.CLAUDE:
        env = {
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": model.key,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        return env, "--print --allowedTools=mcp__domo"
    provider = f'{{name="test",base_url="{model.url}/v1",env_key="MODEL_KEY",wire_api="responses"}}'
    settings = (
        *("model_provider=test", f"model_providers.test={provider}", "analytics.enabled=false"),
        *("check_for_update_on_startup=false", "features.plugins=false", "features.apps=false"),
        "mcp_servers.domo.required=true",
    )
    return {"MODEL_KEY": model.key}, "exec --skip-git-repo-check " + " ".join(f"-c '{each}'" for each in settings)


@pytest.mark.slow
async def test_a_cli_given_only_the_address_and_a_token_lists_books_and_delivers(world, model, harness, tmp_path):
    def book(request):
        return Mcp("book", {"step": int(re.search(r'"step\W+(\d+)', request.results[0])[1])})

    delivery = {"brief": "Planned.", "documents": {"plan": "Sell hats."}}
    model.always(Mcp("free"), book, Mcp("deliver", {}), Mcp("deliver", delivery), Say("All done."))
    op = world.operator
    await world.add_project()
    token = (await op.post("/agents", name="far", harness="remote"))["token"]
    queue = await op.start("Write the plan.", role="free")

    home = tmp_path / "elsewhere"
    home.mkdir()
    env, options = against(model, harness)
    env |= {"HOME": str(home), "PATH": f"{Path(cli(harness)).parent}:/usr/bin:/bin"}
    env |= {"DOMO_DOOR": world.door_url, "DOMO_TOKEN": token}
    [add] = re.findall(rf"^{harness} mcp add .*", MANUAL.read_text(), re.MULTILINE)
    script = f"{add} && echo Take some work. | {harness} {options}"
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_shell(script, env=env, cwd=home, stdout=pipe, stderr=pipe)
    said, errors = await process.communicate()

    assert (process.returncode, b"All done." in said) == (0, True), (said, errors)
    listed, booked, refused, _ = model.requests[-1].results
    assert "Write the plan." in listed
    assert "expires_at" in booked
    assert "brief: Field required." in refused
    done = await op.until(queue, outcome="done")
    assert done["steps"][0]["brief"] == "Planned."
    plan = await op.get("/projects/shop/documents/plan")
    assert (plan["text"], plan["author"]) == ("Sell hats.", "far")
