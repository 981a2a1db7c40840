"""A worker's only way to the network: a proxy for the project's hosts, and a relay that adds the model's key."""
