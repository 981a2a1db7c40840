"""Every service answers this once it can do its work."""

from domo_contracts.calls import DOOR, GATEWAY, Call, Service
from domo_contracts.values import Nothing

HEALTH = {service: Call(service, "health", Nothing, Nothing, {GATEWAY, DOOR}, timeout=2) for service in Service}
