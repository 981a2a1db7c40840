"""The sandbox: workspaces, and the cage in which agents and checks run."""
