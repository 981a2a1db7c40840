from tests.bookings.free_agents import remote_agent  # noqa: F401
from tests.support.played_sandbox import sandbox, sandboxes  # noqa: F401
from tests.train.conftest import https, pem, remote  # noqa: F401
