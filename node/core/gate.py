"""The one way in: check the capability, take secrets out of the input, run the operation, log it.

The cheap checks come first: the chain, the rate and the permission, and then the size of the arguments.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic import ValidationError

from xm.errors import Denied, InvalidInput, LimitExceeded, XmError
from xm.node.core.access import Access, Caller
from xm.node.core.audit import Event
from xm.node.core.failures import unexpected
from xm.node.core.keyring import json_text
from xm.node.core.table import OPERATIONS, Arguments, Operation
from xm.node.daemon.node import Node
from xm.schemas.model import check_name
from xm.store.read.serialize import Json, quoted
from xm.store.write.changes import MAX_BATCH_CHANGES, check_batch_size
from xm.store.write.transaction import refusal

MAX_SESSION_CHARACTERS = 256
# Of a list or an object among the arguments.
MAX_ITEMS = MAX_BATCH_CHANGES
# Smaller arguments are checked on the event loop, since that is quicker than reaching a thread.
_SMALL_VALUES, _SMALL_CHARACTERS = 500, 2**16


@dataclass(frozen=True)
class Unread:
    """Arguments that are read only once the request is admitted."""

    read: Callable[[], Awaitable[object]]


async def call(node: Node, caller: Caller, name: str, arguments: object, *, admitted: bool = False) -> Json:
    """The reply, `{"result", "notices"}`. Every failure is an XmError.

    A request that was `admitted` already is not counted against the rate again.
    """
    operation = OPERATIONS.get(name)
    access = Access(node, caller, name, rests=True)
    access.share.pay_for_this_task()
    outcome, detail = "cancelled", None
    try:
        if admitted:
            node.capabilities.check(caller.capability, caller.node)
        else:
            admit(node, caller)
        if operation is None:
            raise InvalidInput(
                f"this node has no operation {quoted(access.scrub(name))}; "
                "after an upgrade, run 'xm daemon restart'"
            )
        _authorise(access, operation)
        result = await _run(access, operation, arguments)
        outcome, detail = "ok", access.detail
        return {"result": result, "notices": access.notices}
    except Exception as cause:
        error = cause if isinstance(cause, XmError) else unexpected(cause, local=caller.local)
        # Other messages may quote stored values.
        outcome, detail = error.code, error.message if isinstance(error, Denied) else None
        raise error from None
    finally:
        # An error and this frame would keep each other, and so the arguments, until the next collection.
        arguments = error = None  # type: ignore[assignment]
        changes = operation is not None and operation.changes
        if not caller.preview and (changes or not caller.capability.is_root or outcome == Denied.code):
            kind = "refused" if outcome != "ok" else "changed" if changes else "read"
            known = name if operation else "unknown"
            who = caller.capability
            node.audit.add(
                Event(kind, caller.node, who.id, known, access.space_name, outcome, detail, who.branch)
            )


def admit(node: Node, caller: Caller) -> None:
    node.capabilities.check(caller.capability, caller.node)
    if not caller.preview:
        node.capabilities.charge(caller.capability)
        node.capabilities.note_use(caller.capability)


def _authorise(access: Access, operation: Operation) -> None:
    if operation.reach == "owner" and not access.capability.is_root:
        raise Denied(
            f"capability does not permit '{operation.name}' operation: only the local owner may do that"
        )
    if operation.needs and access.grant.permissions.isdisjoint(operation.needs):
        raise refusal(operation.needs[0])
    if operation.reach == "whole" and not access.grant.scope.whole:
        raise Denied(
            f"capability does not permit '{operation.name}' operation: it sees only part of the space"
        )


def _parsed(access: Access, operation: Operation, arguments: object) -> Arguments:
    if not isinstance(arguments, dict):
        raise InvalidInput("the arguments must be an object")
    _check_counts(arguments)
    raw = {name: arguments[name] for name in operation.unscrubbed if name in arguments}
    json_text(raw)
    rest = {name: value for name, value in arguments.items() if name not in raw}
    data, space, session = access.scrub([rest, access.caller.space, access.caller.session])
    if not (isinstance(space, str | None) and isinstance(session, str | None)):
        raise InvalidInput("the space and the session must be text")
    if len(session or "") > MAX_SESSION_CHARACTERS:
        raise LimitExceeded(f"a session id holds at most {MAX_SESSION_CHARACTERS} characters")
    if space is not None or session is not None:
        access.caller = replace(
            access.caller,
            space=None if space is None else check_name(space, "space"),
            session=session or None,
        )
    try:
        return operation.arguments.model_validate(data | raw)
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


def _is_small(arguments: object) -> bool:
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
    name = quoted(".".join(map(str, place)))
    if problem["type"] == "extra_forbidden":
        return f"{name} is not a known key{where}" + ("; a put has 'values'" if where else "")
    if problem["type"] == "missing":
        return f"{name} is missing{where}"
    if problem["type"].startswith("union_tag") or (where and not place):
        return f"a change is an object whose 'op' is put, delete, link or unlink{where}"
    return f"{name}: {problem['msg'][:200]}{where}"


async def _run(access: Access, operation: Operation, arguments: object) -> Json:
    with access.share.request(), access.node.running.under(access.capability):
        await access.share.rest()
        if isinstance(arguments, Unread):
            arguments = await arguments.read()
        parse = partial(_parsed, access, operation, arguments)
        return await operation.handler(
            access, parse() if _is_small(arguments) else await access.in_thread(parse)
        )
    access.node.capabilities.check(access.capability, access.caller.node)
    raise Denied("capability has expired")
