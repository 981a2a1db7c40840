"""Usage by day and project."""

import pytest

from domo_contracts.runs import Usage


@pytest.mark.slow
async def test_usage_is_summed_by_day_and_project_and_unknown_stays_unknown(op, world, sandbox):
    await world.add_project("bakery")
    reported = [
        ("shop", 0, Usage(input_tokens=10, output_tokens=1)),
        ("shop", 0, Usage(input_tokens=5)),
        ("bakery", 0, Usage(cost_usd=0.5)),
        ("shop", 1, Usage()),
        ("shop", 2, Usage(input_tokens=1000)),
    ]
    for project, days_ago, usage in reported:
        queue = await op.start("Work", project=project)
        await (await sandbox.turn()).end(usage=usage)
        await op.post(f"/queues/{queue}/cancel")
        await sandbox.hand_over()
        move = "UPDATE engine.runs SET started_at = started_at - %s * interval '1 day' WHERE queue_id = %s"
        await world.sql(move, days_ago, queue)
    await op.start("This one has not begun")

    report = await op.get("/usage", days=2)
    yesterday, today = report["days"]
    assert [(item["day"], item["project"], item["runs"], Usage(**item["usage"])) for item in report["items"]] == [
        (yesterday, "shop", 1, Usage()),
        (today, "bakery", 1, Usage(cost_usd=0.5)),
        (today, "shop", 2, Usage(input_tokens=15, output_tokens=1)),
    ]
