"""Each queue's trip to the base branch."""
