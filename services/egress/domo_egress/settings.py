"""The settings of egress."""

from domo_runtime.settings import ServiceSettings


class EgressSettings(ServiceSettings):
    egress_host: str = "127.0.0.1"
    egress_port: int = 7809
    stack_ports: tuple[int, ...] = ()
    """The stack's own ports, which stay closed whatever a project lists."""
