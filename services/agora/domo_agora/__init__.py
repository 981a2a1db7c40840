"""Agora: two agents on one task, a blind audit, and a verdict that code computes."""
