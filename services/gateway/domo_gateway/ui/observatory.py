"""What a pipeline's page and its report are both made from, and the report as one HTML file."""

import asyncio
import base64
import hashlib
from typing import Any

from fastapi.responses import HTMLResponse
from markupsafe import Markup

from domo_contracts import defects as wording
from domo_contracts.pipelines import Pipeline
from domo_contracts.reports import Report
from domo_gateway.ui import assets, patches, waterfall
from domo_gateway.ui.rendering import render

_STYLE = assets.text("style.css") + assets.text("observatory.css")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_POLICY = f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; base-uri 'none'; form-action 'none'"


async def shown(pipeline: Pipeline) -> dict[str, Any]:
    found = {each.number: list(wording.defects(pipeline, each)) for each in pipeline.examinations}
    # The newest first, should the time for highlighting run out.
    leads = [defect.lead for number in reversed(found) for defect in found[number]]
    return {
        "pipeline": pipeline,
        "wording": wording,
        "defects": found,
        "undecided": wording.undecided(pipeline),
        "listings": await asyncio.to_thread(patches.listings, leads),
        "bars": waterfall.bars(pipeline.phases),
    }


async def exported(pipeline: Pipeline) -> HTMLResponse:
    """It carries its policy within, so that it runs no script and loads nothing wherever it is opened."""
    file = await render(
        "pipelines/report",
        **await shown(pipeline),
        exported=True,
        checksum=Report.of(pipeline).sha256,
        style=Markup(_STYLE),
        policy=_POLICY,
    )
    file.headers["Content-Security-Policy"] = f"{_POLICY}; frame-ancestors 'none'"
    return file
