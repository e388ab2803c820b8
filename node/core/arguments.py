"""Checking a request's arguments, and taking the links out of them."""

from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from xm.errors import InvalidInput, LimitExceeded
from xm.node.core.call import Call
from xm.node.core.capabilities.links import SECRET_PATTERN
from xm.node.core.keyring import json_text
from xm.node.core.table import Operation
from xm.schemas.model import check_name
from xm.store.read.serialize import Json, quoted
from xm.types.changes import MAX_BATCH_CHANGES, check_batch_size

MAX_SESSION_CHARACTERS = 256
# Of a list or an object among the arguments.
MAX_ITEMS = MAX_BATCH_CHANGES
# Smaller arguments are checked on the event loop, since that is quicker than reaching a thread.
_SMALL_VALUES, _SMALL_CHARACTERS = 500, 2**16


def parsed(call: Call, operation: Operation, arguments: object) -> Json:
    if not isinstance(arguments, dict):
        raise InvalidInput("the arguments must be an object")
    _check_counts(arguments)
    raw = {name: arguments[name] for name in operation.unscrubbed if name in arguments}
    # Spelling out a large piece of a file again would take as long as reading it.
    json_text([value for value in raw.values() if not (isinstance(value, str) and value.isascii())])
    rest = {name: value for name, value in arguments.items() if name not in raw}
    data, space, session = call.scrub([rest, call.caller.space, call.caller.session])
    if not (isinstance(space, str | None) and isinstance(session, str | None)):
        raise InvalidInput("the space and the session must be text")
    if not isinstance(call.caller.timezone, str | None) or SECRET_PATTERN.search(call.caller.timezone or ""):
        raise InvalidInput("the time zone must be text, like Europe/Oslo or +01:00")
    if len(session or "") > MAX_SESSION_CHARACTERS:
        raise LimitExceeded(f"a session id holds at most {MAX_SESSION_CHARACTERS} characters")
    if space is not None or session is not None:
        call.caller = replace(
            call.caller,
            space=None if space is None else check_name(space, "space"),
            session=session or None,
        )
    try:
        return operation.validated(data | raw)
    except ValidationError as error:
        raise InvalidInput(_first_problem(error.errors(include_input=False)[0])) from None


def _check_counts(arguments: dict[Any, Any]) -> None:
    """Validation cannot be interrupted, and makes an error for every item that is wrong."""
    objects = [arguments]
    if isinstance(changes := arguments.get("changes"), list):
        check_batch_size(len(changes))
        objects += [change for change in changes if isinstance(change, dict)]
    # What lies deeper is stored data, which has limits of its own.
    for part in (part for each in objects for part in (each, *each.values())):
        if isinstance(part, dict | list) and len(part) > MAX_ITEMS:
            raise LimitExceeded(f"a list or an object among the arguments holds at most {MAX_ITEMS:,} items")


def is_small(arguments: object) -> bool:
    values, characters = [arguments], 0
    for value in values:
        if isinstance(value, str):
            characters += len(value)
        elif isinstance(value, dict | list):
            if len(values) + len(value) > _SMALL_VALUES:
                return False
            values += [*value, *value.values()] if isinstance(value, dict) else value
    return characters <= _SMALL_CHARACTERS


def _first_problem(problem: Any) -> str:
    place = list(problem["loc"])
    where = ""
    if place[:1] == ["changes"] and len(place) > 1:
        where, place = f" (change {place[1] + 1})", place[3:]
    if place[:1] == ["filters"]:
        return "'filters' takes an object, or a list of pairs, of at most 100 paths with their values"
    if place[:1] == ["messages"] and problem["type"] != "missing":
        return "'messages' takes a text, an object with 'role' and 'content', or a list of them"
    name = quoted(".".join(map(str, place)))
    if problem["type"] == "extra_forbidden":
        return f"{name} is not a known key{where}" + ("; a put has 'values'" if where else "")
    if problem["type"] == "missing":
        return f"{name} is missing{where}"
    if problem["type"].startswith("union_tag") or (where and not place):
        return f"a change is an object whose 'op' is put, delete, link or unlink{where}"
    return f"{name}: {problem['msg'][:200]}{where}"
