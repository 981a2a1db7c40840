"""Harness `acp`: any agent that speaks the Agent Client Protocol.

The protocol's client runs in the cage too, and starts the agent. So nothing that the agent asks for is done outside.
"""
