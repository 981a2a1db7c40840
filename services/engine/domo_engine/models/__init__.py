"""The engine's tables.

A queue's row is the lock for its workspaces, steps, holds, messages, runs and inbox items: see
`queues.store.locked_queue`.
"""

from domo_engine.models.base import Base
from domo_engine.models.configuration import PRESENT_JOB, AgentRow, JobRow, ProjectRow, RoleRow, SandboxRow, Switches
from domo_engine.models.documents import DocumentRow, QueueWordsRow
from domo_engine.models.hosts import RefusedHostRow
from domo_engine.models.inbox import ChannelRow, InboxRow, NotificationRow
from domo_engine.models.queues import QUEUE_POSITIONS, UNCLOSED_QUEUE, HoldRow, Phase, QueueRow
from domo_engine.models.runs import LIVE_RUN, EntryRow, RunRow
from domo_engine.models.steps import MessageRow, NoteRow, ReportRow, ReviewRow, StepRow, TurnRow
from domo_engine.models.workspaces import OWN, WorkspaceRow

__all__ = [
    "LIVE_RUN",
    "OWN",
    "PRESENT_JOB",
    "QUEUE_POSITIONS",
    "UNCLOSED_QUEUE",
    "AgentRow",
    "Base",
    "ChannelRow",
    "DocumentRow",
    "EntryRow",
    "HoldRow",
    "InboxRow",
    "JobRow",
    "MessageRow",
    "NoteRow",
    "NotificationRow",
    "Phase",
    "ProjectRow",
    "QueueRow",
    "QueueWordsRow",
    "RefusedHostRow",
    "ReportRow",
    "ReviewRow",
    "RoleRow",
    "RunRow",
    "SandboxRow",
    "StepRow",
    "Switches",
    "TurnRow",
    "WorkspaceRow",
]
