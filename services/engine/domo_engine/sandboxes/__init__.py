"""The sandboxes: which there are, and what becomes of the queues of one that is lost."""
