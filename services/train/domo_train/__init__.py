"""The train: repositories and landings. It alone talks to remotes, and it never executes a project's code."""
