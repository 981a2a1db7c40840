"""Queues: their steps and holds, the operator's verbs, and what happens next."""
