from tests.support.edge import door, gateway, operator  # noqa: F401
