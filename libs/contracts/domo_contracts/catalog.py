"""Everything that is declared, and who may hear which events."""

from collections.abc import Iterator
from typing import Any

from domo_contracts import (
    agents,
    assignments,
    bookings,
    cron,
    documents,
    egress,
    events,
    health,
    inbox,
    intake,
    landings,
    log_ins,
    notifications,
    orders,
    overview,
    pipelines,
    projects,
    provenance,
    queues,
    relay,
    repositories,
    room,
    room_socket,
    runs,
    sandboxes,
    settings,
    train,
    transcripts,
    turns,
    vault,
    waivers,
)
from domo_contracts.calls import AGORA, DOOR, EGRESS, ENGINE, GATEWAY, HUB, SANDBOX, TRAIN, VAULT, Call, Service
from domo_contracts.events import Event, event_subject
from domo_contracts.queue_events import QueueClosed, QueueHeld

_MODULES = (
    *(agents, assignments, bookings, cron, documents, egress, events, health, inbox, intake, landings, log_ins),
    *(notifications, orders, overview, pipelines, projects, provenance, queues, relay, repositories, room),
    *(room_socket, runs, sandboxes, settings, train, transcripts, turns, vault, waivers),
)


def _declared() -> Iterator[Call[Any, Any]]:
    for module in _MODULES:
        for value in vars(module).values():
            for item in value.values() if isinstance(value, dict) else [value]:
                if isinstance(item, Call):
                    yield item


CALLS: tuple[Call[Any, Any], ...] = tuple(dict.fromkeys(_declared()))

STATEFUL = (ENGINE, TRAIN, AGORA, HUB, VAULT)
"""The services that have a schema, an event table and a stream."""

CONSUMES: dict[Service, tuple[Service, ...]] = {ENGINE: (TRAIN, AGORA, HUB, VAULT)}
"""Whose events a service consumes durably."""

WAKE_TO_SETTLE: tuple[type[Event], ...] = (
    agents.AgentHeld,
    agents.AgentReleased,
    projects.ProjectChanged,
    settings.SettingsChanged,
)
"""Changes that bear on many queues. The engine settles those afterwards, each under its own lock."""

WAKE_FOR_ROSTER: tuple[type[Event], ...] = (agents.AgentTokenIssued, agents.AgentTokenRevoked, agents.AgentRemoved)
"""Changes that may end a connection to the room."""

WAKE_FOR_NEWS: tuple[type[Event], ...] = (QueueClosed, QueueHeld)
"""Changes that the room may be told of."""

WAKE_FOR_PERMITS: tuple[type[Event], ...] = (runs.RunEnded, projects.ProjectChanged)
"""Changes that may end a connection through the proxy."""

WATCHES: dict[Service, tuple[str, ...]] = {
    ENGINE: (*(event.subject() for event in WAKE_TO_SETTLE), cron.JobSaved.subject()),
    TRAIN: (event_subject(ENGINE), event_subject(VAULT)),
    AGORA: (event_subject(ENGINE),),
    GATEWAY: (event_subject(ENGINE), event_subject(VAULT), transcripts.growth_subject("*"), room.ANY_SIGNAL),
    HUB: tuple(event.subject() for event in (*WAKE_FOR_ROSTER, *WAKE_FOR_NEWS)),
    EGRESS: tuple(event.subject() for event in WAKE_FOR_PERMITS),
    DOOR: (room.MESSAGES_SIGNAL, room.STANDING_SIGNAL),
    SANDBOX: (
        *(event.subject() for event in (*orders.WAKE_TO_CLAIM, *orders.WAKE_TO_DISPOSE)),
        runs.RunStopping.subject(),
    ),
}
"""The subjects that a service may listen to in passing, to wake its loops."""

SIGNALS: dict[Service, tuple[str, ...]] = {ENGINE: (transcripts.growth_subject("*"),), HUB: (room.ANY_SIGNAL,)}
"""The subjects on which a service wakes listeners for changes that are too many to be events."""
