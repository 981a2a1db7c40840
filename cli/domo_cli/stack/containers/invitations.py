"""How a sandbox on another machine and its egress get their shares: as one line, which the operator carries over."""

import base64
import getpass
import re
import secrets
import sys

from domo_cli.stack.containers.credentials import Credentials
from domo_cli.stack.containers.shares import SHARES, BusAccess, egress_files, fill, sandbox_files
from domo_contracts.calls import EGRESS, SANDBOX
from domo_contracts.values import Model
from domo_runtime.lifecycle import CannotStart

_PREFIX = "domo_invitation_"


class Invitation(Model):
    bus: BusAccess
    """The sandbox's."""
    egress_password: str
    door_url: str

    def line(self) -> str:
        return _PREFIX + base64.urlsafe_b64encode(self.model_dump_json().encode()).decode()

    @classmethod
    def read(cls, pasted: str) -> "Invitation":
        """A terminal may have wrapped the line, and `make` may have printed its own around it."""
        found = re.search(rf"{_PREFIX}([\w=-]+?)(?=make(\[\d+\])?:|[^\w=-]|$)", "".join(pasted.split()))
        try:
            return cls.model_validate_json(base64.urlsafe_b64decode(found[1] if found else ""))
        except ValueError:
            raise CannotStart("That is not a whole invitation. `make invite` on the server prints one.") from None


def invite(credentials: Credentials) -> str:
    choices = credentials.choices
    if not (choices.nats_public_name or choices.nats_url):
        raise CannotStart("Other machines cannot reach NATS. Set DOMO_NATS_PUBLIC_NAME in .env, and run `make up`.")
    if not choices.door_url:
        raise CannotStart("Other machines need the door's address. Set DOMO_DOOR_URL in .env, and run `make up`.")
    host = f"[{name}]" if ":" in (name := choices.nats_public_name or "") else name
    bus = credentials.bus_access(SANDBOX, f"tls://{host}:{choices.nats_port}")
    egress_password = credentials.bus_access(EGRESS).password
    return Invitation(bus=bus, egress_password=egress_password, door_url=choices.door_url).line()


def join(machine: str) -> str:
    """Returns the sandbox's name, which it keeps for good. Without an invitation, it keeps its credentials too."""
    named = SHARES / SANDBOX / "domo_sandbox_name"
    name = named.read_text() if named.exists() else None
    prompt = "Paste what `make invite` printed on the server" + (
        ", or press Enter to keep the last: " if name else ": "
    )
    pasted = getpass.getpass(prompt) if sys.stdin.isatty() else sys.stdin.read()
    if name and not pasted.strip():
        return name
    invitation = Invitation.read(pasted)
    name = name or new_name(machine)
    fill(EGRESS, egress_files(invitation.bus.model_copy(update={"password": invitation.egress_password}), ()))
    fill(SANDBOX, sandbox_files(name, invitation.bus, invitation.door_url, ()))
    return name


def new_name(machine: str) -> str:
    """Machines are often named alike, and two sandboxes of one name would each end the other's runs."""
    words = re.findall(r"[a-z0-9]+", machine.lower().partition(".")[0])
    return f"{'-'.join(words)[:40].rstrip('-') or 'sandbox'}-{secrets.token_hex(3)}"
