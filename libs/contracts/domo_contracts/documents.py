"""Documents: a project's versioned Markdown texts, kept in the database."""

from datetime import datetime
from typing import Annotated, ClassVar, Generic

from pydantic import Field, StringConstraints

from domo_contracts import limits
from domo_contracts.calls import ENGINE, GATEWAY, Call, Command
from domo_contracts.errors import LimitReached, NotFound, StaleDocument
from domo_contracts.events import Event
from domo_contracts.values import AsSaved, ByName, Envelope, Input, Model, Name, Page, Paging, Search, T

DocumentText = Annotated[str, StringConstraints(max_length=limits.DOCUMENT_CHARS), AsSaved]
Version = Annotated[int, Field(ge=0, le=2**31 - 1)]


class DocumentEdit(Input):
    text: DocumentText
    version: Version | None = None
    """The version that was edited, or 0 for a new document. If it is not the current one, the edit is refused."""


class DocumentQuery(Input):
    version: Version | None = None
    """Default: the current one."""


class DocumentVersion(Model):
    name: str
    version: int
    author: str
    """`operator`, or an agent's name."""
    queue: int | None
    at: datetime


class Document(DocumentVersion):
    text: str


class DocumentSearch(Paging):
    q: Search
    project: Name | None = None


class DocumentHit(Model):
    project: str
    name: str
    excerpt: str
    """Plain text around the words that were found."""


class ForDocument(Envelope, Generic[T]):
    project: Name
    name: Name
    body: T


class DocumentWritten(Event):
    source: ClassVar = ENGINE
    type: ClassVar = "document.written"
    project: str
    document: str
    version: int
    author: str
    queue: int | None


WRITE_DOCUMENT = Command(
    ENGINE, "documents.write", ForDocument[DocumentEdit], Document, {GATEWAY}, (NotFound, StaleDocument, LimitReached)
)
GET_DOCUMENT = Call(ENGINE, "documents.get", ForDocument[DocumentQuery], Document, {GATEWAY}, (NotFound,))
LIST_DOCUMENTS = Call(ENGINE, "documents.list", ByName[Paging], Page[DocumentVersion], {GATEWAY}, (NotFound,))
LIST_VERSIONS = Call(ENGINE, "documents.versions", ForDocument[Paging], Page[DocumentVersion], {GATEWAY}, (NotFound,))
"""Newest first."""
SEARCH_DOCUMENTS = Call(ENGINE, "documents.search", DocumentSearch, Page[DocumentHit], {GATEWAY}, (NotFound,))
"""In the names and the current texts."""
