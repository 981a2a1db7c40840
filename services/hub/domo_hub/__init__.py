"""The hub: one room for the operator and the agents."""
