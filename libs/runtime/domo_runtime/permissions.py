"""What each service may do on the bus. It follows from the contracts, and from nothing else."""

from domo_contracts.calls import Service
from domo_contracts.catalog import CALLS, CONSUMES, SIGNALS, STATEFUL, WATCHES
from domo_contracts.events import event_subject
from domo_runtime.bus import PULSE_SECONDS, inbox_prefix
from domo_runtime.outbox import stream_name

_LATE_SECONDS = 60
"""A busy machine answers after the caller has given up. Without leave for that, NATS reports a violation."""


def nats_permissions(service: Service) -> dict[str, object]:
    """The `permissions` of the service's user in nats-server's configuration."""
    publish = [call.subject(service) for call in CALLS if service in call.callers]
    publish += SIGNALS.get(service, ())
    if service in STATEFUL:
        publish += [
            event_subject(service),
            *(f"$JS.API.STREAM.{verb}.{stream_name(service)}" for verb in ("CREATE", "INFO", "UPDATE", "DELETE")),
        ]
    for source in CONSUMES.get(service, ()):
        consumer = f"{stream_name(source)}.{service}"
        verbs = ("CREATE", "DURABLE.CREATE", "INFO", "MSG.NEXT")
        publish += [f"$JS.API.CONSUMER.{verb}.{consumer}" for verb in verbs]
        # Servers from 2.15 on put a domain and an account into the subject of an acknowledgement.
        publish += [f"$JS.ACK.{consumer}.>", f"$JS.ACK.*.*.{consumer}.>"]
    longest = max(call.timeout for call in CALLS if call.owner == service)
    return {
        "publish": {"allow": publish},
        "subscribe": {"allow": [f"call.{service}.>", f"{inbox_prefix(service)}.>", *WATCHES.get(service, ())]},
        "allow_responses": {"max": 1 + int(longest / PULSE_SECONDS), "expires": f"{int(longest) + _LATE_SECONDS}s"},
    }
