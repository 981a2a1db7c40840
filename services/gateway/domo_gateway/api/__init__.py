"""The operator's JSON API, a module for each domain."""

from domo_gateway.api import agents, documents, notifications, overview, projects, queues, runs, sample, secrets, vault

GROUPS = (
    vault.entrance,
    *(module.api for module in (vault, secrets, projects, documents, agents, queues, runs)),
    *(module.api for module in (overview, notifications, sample)),
)
