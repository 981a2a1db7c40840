from tests.support.edge import gateway, operator  # noqa: F401
