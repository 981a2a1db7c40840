"""The cage. The launcher and what it imports use the standard library alone, so that it starts quickly."""
