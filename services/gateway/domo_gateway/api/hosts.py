"""The hosts that a project's runs may reach."""

from typing import Annotated

from fastapi import Query

from domo_contracts.egress import CHANGE_HOSTS, GET_HOSTS, HostsChange, HostsQuery, ProjectHosts
from domo_contracts.projects import Project
from domo_contracts.values import ByName, Name
from domo_gateway.access import OperatorRoute
from domo_runtime.web.routing import Api, Ask

api = Api("projects", OperatorRoute)


@api.route("GET", "/projects/{name}/hosts", GET_HOSTS)
async def get_hosts(ask: Ask, name: Name, query: Annotated[HostsQuery, Query()]) -> ProjectHosts:
    return await ask(GET_HOSTS, ByName[HostsQuery](name=name, body=query))


@api.route("POST", "/projects/{name}/hosts", CHANGE_HOSTS)
async def change_hosts(ask: Ask, name: Name, body: HostsChange) -> Project:
    return await ask(CHANGE_HOSTS, ByName[HostsChange](name=name, body=body))
