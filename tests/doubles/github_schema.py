"""Holds the GitHub double's replies to GitHub's published schema, in its version 2026-03-10."""

import json
import types
from datetime import datetime
from functools import cache
from typing import Annotated, Literal, Union, get_args, get_origin

from pydantic import BaseModel

_BLANKS = {type(None): None, str: "x", int: 1, bool: False, list: [], datetime: "2026-01-01T00:00:00Z"}


def shaped(name, /, **given):
    """`given`, with a blank for each required field that it lacks. An unknown field or a wrong type is an error."""
    from githubkit_schemas.v2026_03_10 import models  # It takes a second, which only these tests should pay.

    model = getattr(models, name)
    whole = _filled(model, given)
    model.model_validate_json(json.dumps(whole), strict=True)
    return whole


def _filled(model, given):
    kinds, blanks = _fields(model)
    assert given.keys() <= kinds.keys(), f"{model.__name__} has no {given.keys() - kinds.keys()}"
    return blanks | {name: _value(kinds[name], value) for name, value in given.items()}


@cache
def _fields(model):
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    kinds = {name: _alternatives(field.annotation) for name, field in fields.items()}
    return kinds, {name: _blank(kinds[name]) for name, field in fields.items() if field.is_required()}


def _alternatives(kind):
    if get_origin(kind) is Annotated:
        return _alternatives(get_args(kind)[0])
    if get_origin(kind) in (Union, types.UnionType):
        return [each for part in get_args(kind) for each in _alternatives(part)]
    return [kind]


def _model_among(kinds):
    return next(kind for kind in kinds if not get_origin(kind) and issubclass(kind, BaseModel))


def _value(kinds, value):
    if isinstance(value, dict):
        return _filled(_model_among(kinds), value)
    if isinstance(value, list):
        (item,) = next(get_args(kind) for kind in kinds if get_origin(kind) is list)
        return [_value(_alternatives(item), each) for each in value]
    return value


def _blank(kinds):
    for plain, blank in _BLANKS.items():
        if plain in (get_origin(kind) or kind for kind in kinds):
            return blank
    return get_args(kinds[0])[0] if get_origin(kinds[0]) is Literal else _filled(_model_among(kinds), {})
