"""The hosts of a project."""

from fastapi import Response

from domo_contracts.ecosystems import PRESETS
from domo_contracts.egress import GET_HOSTS, HostsQuery, ProjectHosts
from domo_contracts.sandboxes import LIST_SANDBOXES
from domo_contracts.values import ByName, Name
from domo_gateway.ui.routing import Show, every, pages
from domo_runtime.web.routing import Ask, Asker

router = pages()


async def read_hosts(ask: Asker, project: str) -> ProjectHosts:
    """A page waits only a moment for a new project's repository."""
    return await ask(GET_HOSTS, ByName[HostsQuery](name=project, body=HostsQuery(wait=2)))


@router.get("/projects/{name}/hosts")
async def project_hosts(show: Show, ask: Ask, name: Name) -> Response:
    hosts, sandboxes = await read_hosts(ask, name), await every(ask, LIST_SANDBOXES)
    return await show("project_hosts", name=name, hosts=hosts, presets=list(PRESETS), sandboxes=sandboxes)
