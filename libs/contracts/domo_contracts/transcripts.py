"""Transcripts: what happened in a run, in one form for every harness."""

from datetime import datetime
from enum import StrEnum

from pydantic import Field

from domo_contracts import limits
from domo_contracts.calls import ENGINE, GATEWAY, SANDBOX, Call
from domo_contracts.errors import LeaseLost, NotFound
from domo_contracts.orders import Lease
from domo_contracts.values import ById, Model, Nothing, Page, Paging


class EntryKind(StrEnum):
    PROMPT = "prompt"
    TEXT = "text"
    """What the agent said."""
    THINKING = "thinking"
    TOOL_CALL = "tool_call"
    TOOL_RESULT = "tool_result"
    OUTPUT = "output"
    """What a command printed, or a CLI outside its event stream."""
    NOTICE = "notice"
    """Our own words: setting up, a retry, a gap."""


class Entry(Model):
    kind: EntryKind
    text: str
    tool: str | None = None
    call_id: str | None = None
    """Pairs a tool's result with its call."""
    failed: bool = False


class TranscriptEntry(Entry):
    index: int
    """Rises from 1 through the run, and is a valid `after`. A jump means that entries in between were not kept."""
    at: datetime


class TranscriptQuery(Paging):
    newest_first: bool = False


class Chunk(Model):
    lease: Lease
    entries: list[TranscriptEntry] = Field(max_length=limits.PAGE_ITEMS)


def growth_subject(queue: int | str) -> str:
    """An empty message here says that a transcript of the queue has grown."""
    return f"signal.transcript.{queue}"


APPEND_TRANSCRIPT = Call(ENGINE, "transcripts.append", Chunk, Nothing, {SANDBOX}, (LeaseLost,))
"""An index that is stored already is skipped, so a chunk can be sent again."""
READ_TRANSCRIPT = Call(ENGINE, "transcripts.read", ById[TranscriptQuery], Page[TranscriptEntry], {GATEWAY}, (NotFound,))
