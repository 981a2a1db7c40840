from tests.hub.members import room  # noqa: F401
