"""What the gateway and the door share: problems, the checks on every request, JSON routes and their description."""
