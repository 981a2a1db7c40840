"""One run: its preparation, its processes, and what they print."""
