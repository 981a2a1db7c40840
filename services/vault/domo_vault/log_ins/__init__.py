"""The operator's own log-ins to the agents' vendors."""
