from tests.harnesses.conftest import harness, model  # noqa: F401
