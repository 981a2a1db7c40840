"""Queues, the operator's verbs on them, and their diffs."""

from typing import Annotated

from fastapi import Query

from domo_contracts.errors import NotFound
from domo_contracts.projects import GET_PROJECT
from domo_contracts.queues import (
    ACCEPT_QUEUE,
    CANCEL_QUEUE,
    CHANGE_QUEUE,
    CONTEST_QUEUE,
    GET_QUEUE,
    LAND_QUEUE,
    LIST_QUEUES,
    PAUSE_QUEUE,
    PROPOSE_QUEUE,
    REJECT_QUEUE,
    RESUME_QUEUE,
    SEND_COMMENTS,
    SEND_MESSAGE,
    Acceptance,
    Comments,
    Confirmation,
    Contest,
    NewMessage,
    NewQueue,
    Queue,
    QueueChange,
    QueueQuery,
)
from domo_contracts.repositories import READ_DIFF, Diff, DiffQuery, DiffRequest
from domo_contracts.values import ById, ByName, Nothing, Page
from domo_gateway.access import OperatorRoute
from domo_runtime.web.bodies import NoFields
from domo_runtime.web.routing import Api, Ask, Asker, PathId

api = Api("queues", OperatorRoute)


@api.route("POST", "/queues", PROPOSE_QUEUE, status=201)
async def propose_queue(ask: Ask, body: NewQueue) -> Queue:
    """Work runs only once it is accepted. A conversation needs no acceptance."""
    return await ask(PROPOSE_QUEUE, body)


@api.route("POST", "/contest", CONTEST_QUEUE, status=201)
async def contest_queue(ask: Ask, body: Contest) -> Queue:
    """Proposes a child of a closed queue, which carries the reason and the original's reports and commits."""
    return await ask(CONTEST_QUEUE, body)


@api.route("GET", "/queues", LIST_QUEUES)
async def list_queues(ask: Ask, query: Annotated[QueueQuery, Query()]) -> Page[Queue]:
    """Newest first."""
    return await ask(LIST_QUEUES, query)


@api.route("GET", "/queues/{id}", GET_QUEUE)
async def get_queue(ask: Ask, number: PathId) -> Queue:
    return await ask(GET_QUEUE, ById[Nothing](id=number, body=Nothing()))


@api.route("PATCH", "/queues/{id}", CHANGE_QUEUE)
async def change_queue(ask: Ask, number: PathId, body: QueueChange) -> Queue:
    return await ask(CHANGE_QUEUE, ById[QueueChange](id=number, body=body))


@api.route("POST", "/queues/{id}/accept", ACCEPT_QUEUE)
async def accept_queue(ask: Ask, number: PathId, body: Acceptance) -> Queue:
    """Starts the work, or raises its cap or its budget."""
    return await ask(ACCEPT_QUEUE, ById[Acceptance](id=number, body=body))


@api.route("POST", "/queues/{id}/reject", REJECT_QUEUE)
async def reject_queue(ask: Ask, number: PathId, body: NoFields) -> Queue:
    return await ask(REJECT_QUEUE, ById[Nothing](id=number, body=Nothing()))


@api.route("POST", "/queues/{id}/pause", PAUSE_QUEUE)
async def pause_queue(ask: Ask, number: PathId, body: NoFields) -> Queue:
    return await ask(PAUSE_QUEUE, ById[Nothing](id=number, body=Nothing()))


@api.route("POST", "/queues/{id}/resume", RESUME_QUEUE)
async def resume_queue(ask: Ask, number: PathId, body: NoFields) -> Queue:
    return await ask(RESUME_QUEUE, ById[Nothing](id=number, body=Nothing()))


@api.route("POST", "/queues/{id}/cancel", CANCEL_QUEUE)
async def cancel_queue(ask: Ask, number: PathId, body: NoFields) -> Queue:
    return await ask(CANCEL_QUEUE, ById[Nothing](id=number, body=Nothing()))


@api.route("POST", "/queues/{id}/land", LAND_QUEUE)
async def land_queue(ask: Ask, number: PathId, body: Confirmation) -> Queue:
    """Confirms the landing."""
    return await ask(LAND_QUEUE, ById[Confirmation](id=number, body=body))


@api.route("POST", "/queues/{id}/messages", SEND_MESSAGE)
async def send_message(ask: Ask, number: PathId, body: NewMessage) -> Queue:
    """Talks in a conversation, answers the agent's question, or steers it."""
    return await ask(SEND_MESSAGE, ById[NewMessage](id=number, body=body))


@api.route("POST", "/queues/{id}/comments", SEND_COMMENTS)
async def send_comments(ask: Ask, number: PathId, body: Comments) -> Queue:
    """Comments on lines of the diff. Together they go back to the agent's session as one step."""
    return await ask(SEND_COMMENTS, ById[Comments](id=number, body=body))


@api.route("GET", "/queues/{id}/diff", GET_QUEUE, GET_PROJECT, READ_DIFF)
async def read_diff(ask: Ask, number: PathId, query: Annotated[DiffQuery, Query()]) -> Diff:
    queue = await get_queue(ask, number)
    if queue.head is None:
        raise NotFound(f"Queue {number} has no diff yet: no step has handed over a commit.")
    return await diff_of(ask, queue.project, number, queue.head, query)


async def diff_of(ask: Asker, project: str, queue: int, head: str, query: DiffQuery) -> Diff:
    found = await ask(GET_PROJECT, ByName[Nothing](name=project, body=Nothing()))
    return await ask(READ_DIFF, DiffRequest(project=found, queue=queue, head=head, query=query))
