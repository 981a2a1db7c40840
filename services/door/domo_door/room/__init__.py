"""The room's WebSocket. The hub holds the truth; a door keeps only what it can read again."""
