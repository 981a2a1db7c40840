from tests.harnesses.conftest import bench, cages, model  # noqa: F401
from tests.support.hermes import hermes  # noqa: F401
