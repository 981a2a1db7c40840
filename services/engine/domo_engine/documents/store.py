"""Reading and writing documents, and which minimum ones a queue still lacks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import ARRAY, BigInteger, Select, Text, any_, bindparam, func, select, union_all

from domo_contracts import limits
from domo_contracts.documents import Document, DocumentVersion, DocumentWritten
from domo_contracts.errors import LimitReached, NotFound, StaleDocument
from domo_contracts.queues import QueueKind, QueueOrigin
from domo_engine.models import DocumentRow, ProjectRow, QueueRow, WorkspaceRow
from domo_runtime import words
from domo_runtime.database import Tx

PROGRESS = "progress"
"""If it is a minimum document, each queue must write a version of it."""

_WITH_TEXT = select(DocumentRow.project_id, DocumentRow.name, DocumentRow.current, DocumentRow.queue).where(
    DocumentRow.text.regexp_match(r"\S")
)
_WRITTEN = union_all(
    _WITH_TEXT.where(
        DocumentRow.current,
        DocumentRow.project_id == any_(bindparam("projects", type_=ARRAY(BigInteger))),
        DocumentRow.name == any_(bindparam("names", type_=ARRAY(Text))),
    ),
    _WITH_TEXT.where(
        DocumentRow.name == PROGRESS, DocumentRow.queue == any_(bindparam("queues", type_=ARRAY(BigInteger)))
    ),
)


def document_view(row: DocumentRow) -> Document:
    return Document.model_validate(row, from_attributes=True)


def version_view(row: DocumentRow) -> DocumentVersion:
    return DocumentVersion.model_validate(row, from_attributes=True)


def current_documents(project: ProjectRow) -> Select[DocumentRow]:
    return select(DocumentRow).where(DocumentRow.project_id == project.id, DocumentRow.current)


async def read_document(tx: Tx, project: ProjectRow, name: str, version: int | None = None) -> DocumentRow:
    if version is None:
        row = await tx.scalar(current_documents(project).where(DocumentRow.name == name))
    else:
        row = await tx.get(DocumentRow, (project.id, name, version))
    if row is None:
        what = "document" if version is None else f"version {version} of the document"
        raise NotFound(f"Project '{project.name}' has no {what} '{name}'.")
    return row


async def write_document(
    tx: Tx, project: ProjectRow, name: str, text: str, *, over: int | None, author: str, queue: int | None = None
) -> DocumentRow:
    """`over` is the version that the writer saw, 0 for none. None writes over whatever is there."""
    await tx.lock(f"engine documents {project.id}")
    query = current_documents(project).where(DocumentRow.name == name)
    current = await tx.scalar(query.execution_options(populate_existing=True))
    if current is None:
        count = await tx.scalar(current_documents(project).with_only_columns(func.count())) or 0
        if count >= limits.DOCUMENTS_PER_PROJECT:
            raise LimitReached(f"A project has at most {limits.DOCUMENTS_PER_PROJECT} documents. Add to one of them.")
    version, was = (current.version, current.text) if current else (0, "")
    if over is not None and over != version and not (current and text == was):
        raise StaleDocument(
            f"'{name}' is at version {version}, which you have not seen. Nothing was written. "
            "Put your changes into the current text, and write it again.",
            document=name,
            version=version,
            text=was,
        )
    if current and (text, queue) == (was, current.queue):
        return current
    written = select(func.count()).where(DocumentRow.project_id == project.id, DocumentRow.queue == queue)
    if queue and (await tx.scalar(written) or 0) >= limits.VERSIONS_PER_QUEUE:
        raise LimitReached(f"A queue writes at most {limits.VERSIONS_PER_QUEUE:,} versions of documents.")
    if current:
        current.current, current.words = False, None
        await tx.flush()
    row = DocumentRow(
        project_id=project.id, name=name, version=version + 1, current=True, text=text, author=author, queue=queue
    )
    row.words = words.vector([name, text])
    tx.add(row)
    await tx.flush()
    tx.emit(DocumentWritten(project=project.name, document=name, version=row.version, author=author, queue=queue))
    return row


def mark_seen(workspace: WorkspaceRow, versions: Mapping[str, int]) -> None:
    workspace.seen_documents = {**workspace.seen_documents, **versions}


@dataclass(frozen=True)
class DocumentGaps:
    """What keeps a queue from closing."""

    empty: tuple[str, ...] = ()
    progress_unwritten: bool = False
    """`progress` has text, but none by this queue."""

    def __bool__(self) -> bool:
        return bool(self.empty) or self.progress_unwritten


async def document_gaps(tx: Tx, queues: Sequence[QueueRow]) -> dict[int, DocumentGaps]:
    asked = {
        "projects": list({queue.project_id for queue in queues}),
        "names": list({name for queue in queues for name in queue.project.min_docs}),
        "queues": [queue.id for queue in queues],
    }
    rows = (await tx.execute(_WRITTEN, asked)).all() if asked["names"] else []
    filled = {(row.project_id, row.name) for row in rows if row.current}
    writers = {row.queue for row in rows if row.name == PROGRESS}

    def gaps(queue: QueueRow) -> DocumentGaps:
        if queue.kind != QueueKind.WORK or queue.origin == QueueOrigin.REVERT:  # A revert may have no agent to write.
            return DocumentGaps()
        empty = tuple(name for name in queue.project.min_docs if (queue.project_id, name) not in filled)
        needs_own = PROGRESS in queue.project.min_docs and PROGRESS not in empty
        return DocumentGaps(empty, needs_own and queue.id not in writers)

    return {queue.id: gaps(queue) for queue in queues}


async def gaps_of(tx: Tx, queue: QueueRow) -> DocumentGaps:
    return (await document_gaps(tx, [queue]))[queue.id]
