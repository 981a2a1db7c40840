"""The `domo` command and the settings as data, and what a change to them would break."""

import importlib
import re
from enum import EnumType

from domo_contracts.calls import Service
from tests.cli.test_manual import DOMO, ROOT, leaves


def described():
    return {name: _command(command) for name, command in leaves(DOMO)}


def _command(command):
    options = [each for each in command.params if each.param_type_name == "option"]
    return {
        "help": command.help,
        "arguments": [_parameter(each) for each in command.params if each not in options],
        "options": {flag: _parameter(each) for each in options for flag in (*each.opts, *each.secondary_opts)},
    }


def _parameter(parameter):
    kind = parameter.type_descriptor.annotation
    return {
        "help": parameter.help,
        "required": parameter.required,
        "takes_value": not getattr(parameter, "is_flag", False),
        "many": parameter.multiple or parameter.nargs == -1,
        "variable": parameter.envvar,
        "choices": [choice.value for choice in kind] if isinstance(kind, EnumType) else [],
    }


def breaks(old, new):
    for name, before in old.items():
        if name not in new:
            yield f"{name} is gone"
            continue
        was, now = _parameters(before), _parameters(new[name])
        yield from (f"{name} has lost {key}" for key in was.keys() - now.keys())
        yield from (f"{name} needs {key}" for key in now if now[key]["required"] > was.get(key, {}).get("required", 0))
        yield from (f"{name} takes less for {key}" for key in was.keys() & now.keys() if _is_less(was[key], now[key]))


def _parameters(command):
    return {f"argument {place}": each for place, each in enumerate(command["arguments"], 1)} | command["options"]


def _is_less(old, new):
    return (
        old["takes_value"] != new["takes_value"]
        or old["many"] > new["many"]
        or old["variable"] not in (None, new["variable"])
        or bool(new["choices"] and not (old["choices"] and set(old["choices"]) <= set(new["choices"])))
    )


def settings():
    """The `DOMO_*` variables that a service, the command line or Compose reads."""
    names = {each["variable"] for command in described().values() for each in _parameters(command).values()}
    for service in Service:
        model = getattr(importlib.import_module(f"domo_{service}.settings"), f"{service.title()}Settings")
        names |= {f"DOMO_{name.upper()}" for name in model.model_fields}
    for file in (*ROOT.glob("compose*.yaml"), *ROOT.glob("deploy/*.yaml")):
        names |= set(re.findall(r"\$\{(DOMO_\w+)", file.read_text()))
    return names - {None}
