from tests.harnesses.conftest import bench, cages, model  # noqa: F401
