"""The door: the agents' HTTP API. It keeps no state and cannot make an operator's call."""
