"""Schemathesis's hooks. They lead its requests to things that exist, and keep them from reaching anything else.

They run in its process. `FUZZ_PLAN` holds what the test has set up, and each answer is noted in the plan's `log`.
"""

import json
import os
from collections import Counter
from pathlib import Path

import schemathesis

PLAN = json.loads(os.environ["FUZZ_PLAN"])
_calls = Counter()


@schemathesis.hook
def before_call(_, case, __):
    operation = case.operation.definition.raw["operationId"]
    _calls[operation] += 1
    turn = _calls[operation]
    tokens = PLAN["tokens"].get(operation, PLAN["tokens"]["*"])
    case.headers["Authorization"] = f"Bearer {tokens[turn % len(tokens)]}"

    # Every fifth request keeps the names and the numbers that were made up for it.
    real = PLAN["real"] | PLAN["real_for"].get(operation, {}) if turn % 5 else {}
    segments = case.path.split("/")
    for name, value in (case.path_parameters or {}).items():
        resource = "/" + segments[segments.index(f"{{{name}}}") - 1]
        case.path_parameters[name] = real.get(resource, value)
        if str(case.path_parameters[name]) == str(PLAN["real"].get(resource)):
            case.path_parameters[name] = PLAN["real_for"].get(operation, {}).get(resource, PLAN["real"][resource])
    for fields in (case.query, case.body):
        if isinstance(fields, dict):
            fields |= {name: real[name] for name in fields if name in real}

    if isinstance(case.body, dict):
        for name, harmless in PLAN["harmless"].items():
            if isinstance(case.body.get(name), str):
                case.body[name] = harmless
            elif isinstance(case.body.get(name), list):
                case.body[name] = [harmless if isinstance(item, str) else item for item in case.body[name]]
    elif isinstance(case.body, bytes):
        case.body = case.body.replace(b"{", b"[")  # No object, and so no field.


@schemathesis.hook
def after_call(_, case, response):
    is_problem = response.headers.get("content-type") == ["application/problem+json"]
    code = response.json()["code"] if is_problem else None
    with Path(PLAN["log"]).open("a") as log:
        print(case.operation.definition.raw["operationId"], response.status_code, code, file=log)
