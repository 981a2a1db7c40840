"""The verbs of an agent at work. A handler's name is its `Verb`, and its docstring is read by models."""

from typing import Annotated

from fastapi import Query

from domo_contracts.assignments import (
    ADD_NOTE,
    AGENT_GET_DOCUMENT,
    AGENT_GET_QUEUE,
    AGENT_LIST_DOCUMENTS,
    AGENT_LIST_QUEUES,
    AGENT_WRITE_DOCUMENT,
    DELIVER,
    GET_ASSIGNMENT,
    PROPOSE,
    AboutWork,
    AgentEdit,
    Assignment,
    Delivery,
    DocumentListing,
    NewNote,
    Proposal,
    Proposed,
    QueueListing,
    QueueSummary,
    Receipt,
)
from domo_contracts.documents import Document, DocumentVersion
from domo_contracts.queues import Queue
from domo_contracts.values import ById, ByName, Name, Nothing, Page, WithToken
from domo_door.access import AgentRoute, OwnToken
from domo_runtime.web.routing import Api, Ask, PathId

api = Api("assignment", AgentRoute)

About = Annotated[AboutWork, Query()]


@api.route("GET", "/assignment", GET_ASSIGNMENT)
async def assignment(ask: Ask, token: OwnToken, about: About) -> Assignment:
    """Your step, its queue, the earlier steps' briefs, the operator's messages and the project's documents."""
    return await ask(GET_ASSIGNMENT, WithToken[AboutWork](token=token, body=about))


@api.route("POST", "/deliver", DELIVER)
async def deliver(ask: Ask, token: OwnToken, body: Delivery) -> Receipt:
    """Ends your step. Commit first, and for a booking push too. The brief is what the operator reads."""
    return await ask(DELIVER, WithToken[Delivery](token=token, body=body))


@api.route("POST", "/notes", ADD_NOTE)
async def note(ask: Ask, token: OwnToken, body: NewNote) -> Nothing:
    """Tells the operator how your step is going."""
    return await ask(ADD_NOTE, WithToken[NewNote](token=token, body=body))


@api.route("GET", "/documents", AGENT_LIST_DOCUMENTS)
async def documents(ask: Ask, token: OwnToken, listing: Annotated[DocumentListing, Query()]) -> Page[DocumentVersion]:
    """Lists the project's documents, which are its memory between queues and are not in the repository."""
    return await ask(AGENT_LIST_DOCUMENTS, WithToken[DocumentListing](token=token, body=listing))


@api.route("GET", "/documents/{name}", AGENT_GET_DOCUMENT)
async def read_document(ask: Ask, token: OwnToken, name: Name, about: About) -> Document:
    """The current text of one of the project's documents."""
    named = ByName[AboutWork](name=name, body=about)
    return await ask(AGENT_GET_DOCUMENT, WithToken[ByName[AboutWork]](token=token, body=named))


@api.route("PUT", "/documents/{name}", AGENT_WRITE_DOCUMENT)
async def write_document(ask: Ask, token: OwnToken, name: Name, body: AgentEdit) -> DocumentVersion:
    """Replaces a document's whole text, or makes it. Refused, with the current text, if you have not read that."""
    named = ByName[AgentEdit](name=name, body=body)
    return await ask(AGENT_WRITE_DOCUMENT, WithToken[ByName[AgentEdit]](token=token, body=named))


@api.route("POST", "/proposals", PROPOSE, status=201)
async def propose(ask: Ask, token: OwnToken, body: Proposal) -> Proposed:
    """Suggests a new queue of work, which only the operator can accept. Each step must be understood alone."""
    return await ask(PROPOSE, WithToken[Proposal](token=token, body=body))


@api.route("GET", "/project/queues", AGENT_LIST_QUEUES)
async def queues(ask: Ask, token: OwnToken, listing: Annotated[QueueListing, Query()]) -> Page[QueueSummary]:
    """Lists the queues of your project, newest first, with how far each has got."""
    return await ask(AGENT_LIST_QUEUES, WithToken[QueueListing](token=token, body=listing))


@api.route("GET", "/project/queues/{id}", AGENT_GET_QUEUE)
async def queue(ask: Ask, token: OwnToken, number: PathId) -> Queue:
    """One queue of your project, with its steps, briefs and reports."""
    wanted = ById[Nothing](id=number, body=Nothing())
    return await ask(AGENT_GET_QUEUE, WithToken[ById[Nothing]](token=token, body=wanted))
