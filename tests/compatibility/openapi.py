"""Finds what would break a client that was written against an older OpenAPI document."""

from dataclasses import dataclass, field

_FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")


def breaks(old, new):
    comparison = _Comparison(old["components"]["schemas"], new["components"]["schemas"])
    for path, operations in old["paths"].items():
        for method, operation in operations.items():
            place = f"{method.upper()} {path}"
            if now := new["paths"].get(path, {}).get(method):
                yield from comparison.operation(operation, now, place)
            else:
                yield f"{place} is gone"


@dataclass
class _Comparison:
    old_schemas: dict
    new_schemas: dict
    _open: set = field(default_factory=set)

    def operation(self, old, new, place):
        yield from self.request(_parameters(old), _parameters(new), place)
        if new.get("security") and not old.get("security"):
            yield f"{place} needs a token"
        if new.get("requestBody", {}).get("required") and not old.get("requestBody", {}).get("required"):
            yield f"{place} needs a body"
        yield from self.content(old.get("requestBody", {}), new.get("requestBody", {}), self.request, place)
        for status, response in old["responses"].items():
            if status < "400" and status not in new["responses"]:
                yield f"{place} no longer answers {status}"
            elif status < "400":
                yield from self.content(response, new["responses"][status], self.reply, f"{place} {status}")
        statuses = _statuses(new)
        for code, status in _statuses(old).items():
            if statuses.get(code, status) != status:
                yield f"{place} has another status for {code}"

    def content(self, old, new, compare, place):
        for media_type, before in old.get("content", {}).items():
            if (now := new.get("content", {}).get(media_type)) is None:
                yield f"{place} has lost {media_type}"
            else:
                yield from compare(before.get("schema", {}), now.get("schema", {}), place)

    def request(self, old, new, place):
        """Whatever could be sent must still be taken, with the same meaning."""
        if old.get("default") != new.get("default") and "default" in old:
            yield f"{place} has another default"
        now = _choices(new, self.new_schemas)
        for before in _choices(old, self.old_schemas):
            found = [self._once(self._narrowed, before, each, place) for each in now if _holds(each, before)]
            yield from min(found, key=len, default=[f"{place} no longer takes {before.get('type')}"])

    def reply(self, old, new, place):
        """Whatever could be read must still come. Replies may gain fields, and enums may gain values."""
        before = _choices(old, self.old_schemas)
        for now in _choices(new, self.new_schemas):
            found = [self._once(self._thinned, each, now, place) for each in before if _holds(each, now)]
            yield from min(found, key=len, default=[f"{place} may now be {now.get('type')}"])

    def _once(self, compare, old, new, place):
        """A schema may contain itself."""
        if (pair := (id(old), id(new))) in self._open:
            return []
        self._open.add(pair)
        found = list(compare(old, new, place))
        self._open.remove(pair)
        return found

    def _narrowed(self, old, new, place):
        tighter = [key for key in _FLOORS if key in new and (key not in old or new[key] > old[key])]
        tighter += [key for key in _CEILINGS if key in new and (key not in old or new[key] < old[key])]
        tighter += [key for key in ("pattern", "format", "const") if key in new and new[key] != old.get(key)]
        if "enum" in new and not ("enum" in old and set(old["enum"]) <= set(new["enum"])):
            tighter.append("enum")
        yield from (f"{place} has a tighter {key}" for key in tighter)
        yield from (f"{place}.{name} is needed" for name in _required(new) - _required(old))
        yield from _inside(old, new, self.request, place)

    def _thinned(self, old, new, place):
        yield from (f"{place} has lost the value {value}" for value in old.get("enum", ()) if _lacks(new, value))
        if "format" in old and old["format"] != new.get("format"):
            yield f"{place} has another format"
        optional = (_required(old) - _required(new)) & new.get("properties", {}).keys()
        yield from (f"{place}.{name} may be missing" for name in optional)
        yield from _inside(old, new, self.reply, place)


def _inside(old, new, compare, place):
    for name, before in old.get("properties", {}).items():
        if (now := new.get("properties", {}).get(name)) is None:
            yield f"{place}.{name} is gone"
        else:
            yield from compare(before, now, f"{place}.{name}")
    for key in ("items", "additionalProperties"):
        if isinstance(old.get(key), dict) and isinstance(new.get(key), dict):
            yield from compare(old[key], new[key], f"{place}[]")


def _choices(schema, schemas):
    if "$ref" in schema:
        return _choices(schemas[schema["$ref"].rpartition("/")[2]], schemas)
    union = schema.get("anyOf") or schema.get("oneOf")
    return [choice for each in union for choice in _choices(each, schemas)] if union else [schema]


def _holds(wide, narrow):
    kinds = wide.get("type"), narrow.get("type")
    return kinds[0] in (None, kinds[1]) or kinds == ("number", "integer")


def _lacks(schema, value):
    return "enum" in schema and value not in schema["enum"]


def _required(schema):
    return set(schema.get("required", ()))


def _parameters(operation):
    """As the schema of one object."""
    given = operation.get("parameters", ())
    return {
        "properties": {each["name"]: each["schema"] for each in given},
        "required": [each["name"] for each in given if each.get("required")],
    }


def _statuses(operation):
    return {code: status for status, each in operation["responses"].items() for code in each.get("x-codes", ())}
