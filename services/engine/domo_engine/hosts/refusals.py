"""Refused hosts as the operator sees them. Whether one is still refused follows from its project's hosts now."""

from collections import defaultdict
from collections.abc import Iterable
from ipaddress import ip_address

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.dialects.postgresql import aggregate_order_by
from sqlalchemy.orm import InstrumentedAttribute

from domo_contracts import limits
from domo_contracts.addresses import kind_of
from domo_contracts.hosts import Endpoint, is_listed
from domo_contracts.refused_hosts import RefusedHost
from domo_engine.models import ProjectRow, QueueRow, RunRow
from domo_engine.models.hosts import RefusedHostRow as Row
from domo_runtime.database import Tx, seconds_from_now

_LATELY_SECONDS = 7 * 24 * 3600
_Grouped = defaultdict[int, list[RefusedHost]]


async def refused_in_runs(tx: Tx, runs: Iterable[int]) -> _Grouped:
    """Also those that have been allowed since."""
    return await _summed(tx, RunRow.id, RunRow.id.in_(runs), keep_allowed=True)


async def refused_in_queues(tx: Tx, queues: Iterable[int]) -> _Grouped:
    return await _summed(tx, RunRow.queue_id, RunRow.queue_id.in_(queues))


async def refused_lately(tx: Tx, project: int) -> list[RefusedHost]:
    lately = (ProjectRow.id == project) & (Row.last_at > seconds_from_now(-_LATELY_SECONDS))
    return (await _summed(tx, ProjectRow.id, lately))[project]


async def _summed(
    tx: Tx, by: InstrumentedAttribute[int], which: ColumnElement[bool], *, keep_allowed: bool = False
) -> _Grouped:
    last_at = func.max(Row.last_at).label("last_at")
    address = func.array_agg(aggregate_order_by(Row.address, Row.last_at.desc()))[1].label("address")
    closed, count = func.bool_or(Row.closed).label("closed"), func.sum(Row.count).label("count")
    query = (
        select(by.label("owner"), ProjectRow.hosts.label("rules"), Row.host, Row.port, address, closed, count, last_at)
        .select_from(Row)
        .join(RunRow, Row.run_id == RunRow.id)
        .join(QueueRow, RunRow.queue_id == QueueRow.id)
        .join(ProjectRow, QueueRow.project_id == ProjectRow.id)
        .where(which)
        .group_by(by, ProjectRow.id, Row.host, Row.port)
        .order_by(last_at.desc(), Row.host, Row.port)
    )
    found: _Grouped = defaultdict(list)
    for row in await tx.execute(query):
        if len(found[row.owner]) < limits.REFUSED_HOSTS:
            needed = [] if row.closed else [Endpoint(host, row.port) for host in (row.host, row.address) if host]
            allow = [each.rule for each in dict.fromkeys(needed) if not is_listed(row.rules, each)]
            if allow or row.closed or keep_allowed:
                kind = row.address and kind_of(ip_address(row.address))
                found[row.owner].append(
                    RefusedHost.model_validate({**row._mapping, "allow": allow, "address_kind": kind})
                )
    return found
