"""Workspaces, the caches that they borrow from, and the hand-over of their commits."""
