"""How queues, diffs and transcripts look in a terminal."""
