"""Runs: handing work to sandboxes, and taking it back."""
