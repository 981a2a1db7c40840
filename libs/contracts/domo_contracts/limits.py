"""Sizes and counts that a caller can exceed. Each has a row in `docs/limits.md`, which names it in a comment."""

TITLE_CHARS = 200
TEXT_CHARS = 100_000
"""A step, a report, a message, a shell command."""
BRIEF_CHARS = 10_000
NOTE_CHARS = 2_000
NOTES_PER_STEP = 1_000
DOCUMENT_CHARS = 200_000
DOCUMENTS_PER_PROJECT = 200
VERSIONS_PER_QUEUE = 5_000
"""Of all the documents that it writes."""
STEPS_PER_REQUEST = 200
NEXT_STEPS = 50
PENDING_CHARS = 500_000
"""All the steps of one queue that are still to do."""
TURN_PROMPT_CHARS = 1_000_000
TRIAGE_TURNS = 2
"""The call, and its one retry."""
RATIFICATION_ROUNDS = 2
FIX_ROUNDS = 2
"""Those that one pipeline starts without the operator."""
PLAN_CHARS = 50_000
"""A plan, or a critique of one."""
FINDINGS = 50
"""In one review or audit."""
FINDING_CHARS = 4_000
"""A claim, its evidence, an objection, or an auditor's reason."""
CHANGED_PATHS = 20_000
"""Of one change, as Agora is told them."""
ARTIFACTS = 1_000
STEPS_CAP = 1_000
PROPOSALS_PER_QUEUE = 10
"""Open ones, which the operator has neither accepted nor rejected."""
PROPOSALS_PER_AGENT = 50
PROPOSALS_FROM_ISSUES = 50
"""Open ones, in one project."""
ISSUE_CHARS = 20_000
JOBS_PER_PROJECT = 100
BOOKING_SECONDS = 24 * 3600
BOOKINGS_PER_AGENT = 50
SUPPLIED_FILES = 50
CACHES = 20
CACHES_MB = 8192
"""All the caches of one project, on one sandbox."""
DENIALS = 10
"""Those that are explained for one run."""
REQUIRED_CHECKS = 200
PROTECTED_PATHS = 100
BATCH_QUEUES = 64
FORGE_PAGES = 100
"""Of one list that the train reads from a forge."""
JOB_LOG_BYTES = 64_000
PULL_BODY_CHARS = 60_000
SECRET_CHARS = 64_000
PASSPHRASE_MIN_CHARS = 8
CHANNELS = 20
SEARCHED_BYTES = 400_000
"""The distinct words of one queue or one document. PostgreSQL holds 1 MB of them, their stems included."""
PAGE_ITEMS = 200
HEAD_BYTES = 64 * 2**10
"""A request's line and headers."""
BODY_BYTES = 4 * 2**20
REPORT_BYTES = 64 * 2**20
REPORT_VALUES = 200_000
MODEL_BODY_BYTES = 64 * 2**20
"""A request to a model through the relay, or a reply that is not streamed."""
MODEL_CALLS = 16
"""Those that one run has under way."""
BUS_MESSAGE_BYTES = 8 * 2**20
PACK_BYTES = 512 * 2**20
"""What one hand-over may send to the train."""
LANDED_FILE_BYTES = 100 * 2**20
"""One file in a commit that lands, outside Git LFS. GitHub takes no larger one."""
LANDED_BYTES = 2**30
"""All the versions of files that one queue lands, uncompressed."""
LFS_FILE_BYTES = 2 * 2**30
LFS_QUEUE_BYTES = 10 * 2**30
"""All the Git LFS files that one queue sends to the train."""
SUBMODULES = 200
"""In one commit, nested ones included."""
PATCH_BYTES = 512 * 2**10
"""The part of a diff that one reply holds."""
ENTRY_CHARS = 16_000
"""One transcript entry. The sandbox keeps the head and the tail of a longer one."""
CHUNK_CHARS = 128_000
TRANSCRIPT_HEAD_CHARS = 2_000_000
TRANSCRIPT_TAIL_CHARS = 2_000_000
TURN_LIMIT = 1_000_000
"""The highest that the room's can be set."""
CLIENT_ID_CHARS = 200
FRAME_BYTES = 2 * 2**20
"""On the room's socket. The longest text fits, even with every character escaped."""
SOCKET_BYTES = 16 * 2**20
"""A larger frame is not even read to be refused."""
FRAMES_PER_SECOND = 50
FRAME_BURST = 200
HELD_PER_MEMBER = 50
REQUESTS_PER_MEMBER = 20
UNANSWERED_REQUESTS_PER_HOUR = 60
CHOICES = 20
ANSWER_CHARS = 10_000
HOSTS = 200
"""On one project's list."""
REFUSED_HOSTS = 50
"""Recorded on one run."""
EGRESS_CONNECTIONS = 256
"""Of one run, at one time."""
EGRESS_HEAD_BYTES = 64 * 2**10
EGRESS_HEAD_SECONDS = 120
"""From a connection's start, or its last answer, to the end of a request's headers."""
EGRESS_CONNECT_SECONDS = 30
EGRESS_IDLE_SECONDS = 1800
EGRESS_WAIT_SECONDS = 300
"""A run that needs egress waits this long for it, and is then repeated."""
