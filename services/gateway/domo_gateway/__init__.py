"""The gateway: the operator's HTTP API. It keeps no state."""
