"""Serves the repositories to sandboxes and free agents, who reach them through the door."""
