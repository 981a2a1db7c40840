"""Run by compose.yaml and deploy/stack."""

import json
import sys

from pydantic import SecretStr

from domo_cli.stack.containers.choices import Choices
from domo_cli.stack.containers.credentials import Credentials, give_train_its_folder
from domo_cli.stack.containers.invitations import invite, join
from domo_cli.stack.nats import nats_users
from domo_contracts.calls import Service
from domo_runtime.program import exiting_plainly, read_settings
from domo_runtime.provision import provision
from domo_runtime.settings import Settings


class InitSettings(Settings):
    admin_url: SecretStr
    role_passwords: dict[Service, str]


def main(arguments: list[str]) -> None:
    match arguments:
        case ["credentials"]:
            choices = read_settings(Choices)
            Credentials(choices).distribute()
            give_train_its_folder(as_root=choices.repos is not None)
        case ["init"]:
            settings = read_settings(InitSettings)
            provision(settings.admin_url.get_secret_value(), settings.role_passwords)
        case ["nats-users"]:
            print(json.dumps({"users": nats_users(Credentials(read_settings(Choices)).home)}, indent=2))
        case ["invite"]:
            print(invite(Credentials(read_settings(Choices))))
        case ["join", machine]:
            print(f"This sandbox is named {join(machine)}.")
        case _:
            sys.exit("Give one of: credentials, init, nats-users, invite, join MACHINE")


if __name__ == "__main__":
    with exiting_plainly():
        main(sys.argv[1:])
