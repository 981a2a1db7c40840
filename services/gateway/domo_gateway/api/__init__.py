"""The operator's JSON API, a module for each domain."""

from domo_gateway.api import (
    agents,
    bookings,
    cron,
    documents,
    hosts,
    landings,
    log_ins,
    notifications,
    overview,
    pipelines,
    projects,
    queues,
    room,
    runs,
    sample,
    sandboxes,
    secrets,
    vault,
)

GROUPS = (
    vault.entrance,
    *(module.api for module in (vault, secrets, projects, hosts, documents, agents, log_ins, queues, runs, cron)),
    *(module.api for module in (overview, sandboxes, bookings, notifications, room, sample, landings)),
    pipelines.api,
)
