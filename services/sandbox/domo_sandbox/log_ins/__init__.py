"""The operator's log-ins in a sandbox: making one with Codex, and lending one to a run."""
