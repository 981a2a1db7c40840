"""Which hosts a run may reach, and which it was refused."""
