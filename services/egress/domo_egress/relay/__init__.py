"""The key relay: passes a run's calls to its model, adds the key that the run never sees, and counts the tokens."""
