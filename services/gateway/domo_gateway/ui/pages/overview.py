"""What runs now, the slots, the sandboxes, and what the last weeks used."""

from functools import partial

from fastapi import Response

from domo_contracts.overview import READ_USAGE, UsageQuery
from domo_contracts.runs import LIST_RUNS, RunQuery, RunState
from domo_contracts.sandboxes import LIST_SANDBOXES
from domo_contracts.settings import GET_SETTINGS
from domo_contracts.values import Nothing
from domo_gateway.paging import all_pages
from domo_gateway.ui.chart import Measure, chart, totals
from domo_gateway.ui.routing import Show, every, pages, read_queues
from domo_runtime.web.routing import Ask

router = pages()


@router.get("/overview")
async def overview(show: Show, ask: Ask, measure: Measure = Measure.RUNS) -> Response:
    running = await all_pages(partial(ask, LIST_RUNS), RunQuery(state=RunState.RUNNING))
    queues = await read_queues(ask, (run.queue for run in running))
    report = await ask(READ_USAGE, UsageQuery())
    projects = sorted({row.project for row in report.items})
    return await show(
        "overview",
        running=[(run, queues[run.queue]) for run in running],
        settings=await ask(GET_SETTINGS, Nothing()),
        sandboxes=await every(ask, LIST_SANDBOXES),
        measure=measure,
        measures=list(Measure),
        chart=chart(report, measure),
        by_project={name: totals([row for row in report.items if row.project == name]) for name in projects},
        by_day=[(row, totals([row])) for row in reversed(report.items)],
    )
