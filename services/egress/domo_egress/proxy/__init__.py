"""The proxy: carries a run's traffic to the hosts that it may reach, and tells the engine of those that it may not."""
