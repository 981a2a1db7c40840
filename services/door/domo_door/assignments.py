"""An agent's verbs. The door passes the token on, and the engine decides what it is good for."""

from typing import Annotated

from fastapi import Depends, Request

from domo_contracts.assignments import (
    ADD_NOTE,
    AGENT_GET_DOCUMENT,
    AGENT_LIST_DOCUMENTS,
    AGENT_WRITE_DOCUMENT,
    DELIVER,
    GET_ASSIGNMENT,
    PROPOSE,
    AgentEdit,
    Assignment,
    Delivery,
    NewNote,
    Proposal,
    Proposed,
    Receipt,
)
from domo_contracts.documents import Document, DocumentVersion
from domo_contracts.values import ByName, Name, Nothing, Page, Paging, WithToken
from domo_runtime.web.routing import Api, Ask, Paged, TokenRoute


class AgentRoute(TokenRoute):
    where_from = "A worker's is in the variable DOMO_TOKEN."


async def _token(request: Request) -> str:
    token: str = request.state.token
    return token


OwnToken = Annotated[str, Depends(_token)]

api = Api("assignment", AgentRoute)


@api.route("GET", "/assignment", GET_ASSIGNMENT)
async def get_assignment(ask: Ask, token: OwnToken) -> Assignment:
    return await ask(GET_ASSIGNMENT, WithToken[Nothing](token=token, body=Nothing()))


@api.route("POST", "/deliver", DELIVER)
async def deliver(ask: Ask, token: OwnToken, body: Delivery) -> Receipt:
    """Ends the step. The review follows when the run has ended."""
    return await ask(DELIVER, WithToken[Delivery](token=token, body=body))


@api.route("POST", "/notes", ADD_NOTE)
async def add_note(ask: Ask, token: OwnToken, body: NewNote) -> Nothing:
    """Tells the operator how the step is going."""
    return await ask(ADD_NOTE, WithToken[NewNote](token=token, body=body))


@api.route("GET", "/documents", AGENT_LIST_DOCUMENTS)
async def list_documents(ask: Ask, token: OwnToken, paging: Paged) -> Page[DocumentVersion]:
    return await ask(AGENT_LIST_DOCUMENTS, WithToken[Paging](token=token, body=paging))


@api.route("GET", "/documents/{name}", AGENT_GET_DOCUMENT)
async def get_document(ask: Ask, token: OwnToken, name: Name) -> Document:
    named = ByName[Nothing](name=name, body=Nothing())
    return await ask(AGENT_GET_DOCUMENT, WithToken[ByName[Nothing]](token=token, body=named))


@api.route("PUT", "/documents/{name}", AGENT_WRITE_DOCUMENT)
async def write_document(ask: Ask, token: OwnToken, name: Name, body: AgentEdit) -> DocumentVersion:
    """Refused, with the current text, if the agent has not read the current version."""
    named = ByName[AgentEdit](name=name, body=body)
    return await ask(AGENT_WRITE_DOCUMENT, WithToken[ByName[AgentEdit]](token=token, body=named))


@api.route("POST", "/proposals", PROPOSE, status=201)
async def propose(ask: Ask, token: OwnToken, body: Proposal) -> Proposed:
    """Suggests a new queue, which only the operator can accept."""
    return await ask(PROPOSE, WithToken[Proposal](token=token, body=body))
