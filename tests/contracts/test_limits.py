"""`docs/limits.md` against the code. A comment at the end of each row names where the code has its figures."""

import pkgutil
import re
from pathlib import Path

from domo_contracts import limits
from domo_contracts.catalog import CALLS
from domo_contracts.queues import QueueIds
from domo_contracts.values import Input

PAGE = (Path(__file__).parents[2] / "docs/limits.md").read_text()
ROWS = [(row, names.split()) for row, names in re.findall(r"^\|(.*)<!-- (.*) --> \|$", PAGE, re.MULTILINE)]
SIZES = ("maxLength", "maxItems", "maxProperties")
UNITS = {"": 1, " KiB": 2**10, " MiB": 2**20, " GiB": 2**30}


def choices(schema):
    return [choice for choice in schema.get("anyOf", [schema]) if choice.get("type") != "null"]


def figure(name):
    """Of a `CONSTANT` of `limits`, `contract.CONSTANT`, `contract.Model.field` or `domo_any.module.CONSTANT`."""
    prefix = "" if name.startswith("domo_") else "domo_contracts." if "." in name else "domo_contracts.limits."
    place, _, last = f"{prefix}{name}".rpartition(".")
    if last.isupper():
        return getattr(pkgutil.resolve_name(place), last)
    [schema] = choices(pkgutil.resolve_name(place).model_json_schema()["properties"][last])
    return next(schema[key] for key in (*SIZES, "maximum") if key in schema)


def test_each_row_has_the_codes_figures():
    assert len(ROWS) > 100
    for row, names in ROWS:
        found = re.findall(r"(\d+(?:,\d{3})*)( [KMG]iB)?", row)
        stated = {int(number.replace(",", "")) * UNITS[unit] for number, unit in found}
        assert {name: figure(name) for name in names if figure(name) not in stated} == {}, row


def test_each_limit_has_a_row():
    assert set(filter(str.isupper, vars(limits))) - {name for _, names in ROWS for name in names} == set()


def inputs(model=Input):
    for subclass in model.__subclasses__():
        yield subclass
        yield from inputs(subclass)


def sizes(schema):
    """The size limit of a field, and of what it holds. None where there is none."""
    for choice in choices(schema):
        is_text = choice.get("type") == "string" and not ({"enum", "const", "format"} & set(choice))
        if is_text and re.fullmatch(r"\^\[.*\]\{\d+,\d+\}\$", choice.get("pattern", "")):
            continue
        if is_text or choice.get("type") in ("array", "object"):
            yield next((choice[key] for key in SIZES if key in choice), None)
        for inner in ("items", "additionalProperties"):
            if isinstance(choice.get(inner), dict):
                yield from sizes(choice[inner])


def test_each_text_and_list_that_can_be_sent_has_a_stated_size():
    # Only the services make these.
    ours = {QueueIds} | {call.reply for call in CALLS} - {call.request for call in CALLS}
    stated = {figure(name) for _, names in ROWS for name in names}
    unstated = {
        f"{model.__name__}.{name}": size
        for model in set(inputs()) - ours
        for name, schema in model.model_json_schema().get("properties", {}).items()
        for size in sizes(schema)
        if size not in stated
    }
    assert unstated == {}
