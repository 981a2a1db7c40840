"""Free agents: their tokens, and the steps that they book."""
