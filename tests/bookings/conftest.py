from tests.bookings.free_agents import remote_agent  # noqa: F401
from tests.support.edge import door  # noqa: F401
from tests.support.played_sandbox import sandbox, sandboxes  # noqa: F401
