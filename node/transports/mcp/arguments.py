"""From the arguments that a model sent to those of an operation."""

from typing import Any

from xm.api import Json
from xm.errors import InvalidInput, XmError
from xm.node.transports.mcp.tools import CEILINGS, Tool
from xm.schemas.messages import shown
from xm.schemas.times import parse_time
from xm.store.journal.ids import now
from xm.wire import parse_json

_KINDS = {"object": dict, "array": list, "integer": int, "boolean": bool}
_MINUTE = 60_000_000


def operation_arguments(tool: Tool, given: Json) -> Json:
    known = tool.arguments
    if unknown := given.keys() - known.keys():
        raise InvalidInput(f"{tool.name} has no argument {shown(min(unknown))}; it takes: {', '.join(known)}")
    arguments = {name: spec["default"] for name, spec in known.items() if "default" in spec}
    for name, value in given.items():
        # Some clients fill in every optional argument, with null, an empty text or an empty list.
        if value is not None and (value not in ("", []) or name in tool.required):
            arguments[name] = _decoded(name, value, known[name].get("type", "object"))
    if missing := [name for name in tool.required if name not in arguments]:
        raise InvalidInput(f"'{missing[0]}' is missing. {known[missing[0]]['description']}")
    for name, most in CEILINGS.items():
        if name in arguments:
            arguments[name] = min(arguments[name], most)
    if "changes" in arguments:
        arguments["changes"] = [_change(change) for change in arguments["changes"]]
    for dated in (arguments, *arguments.get("changes", ())):
        _refuse_future(dated.get("at"))
    return tool.adapt(arguments)


def _decoded(name: str, value: Any, kind: str) -> Any:
    """Models and clients often send a value as the text of its JSON."""
    if kind not in _KINDS:
        return value
    if isinstance(value, str):
        try:
            value = parse_json(value)
        except XmError as error:
            raise error.within(f"'{name}' must be a JSON {kind}") from None
    if kind == "integer" and isinstance(value, float) and value.is_integer():
        return int(value)
    if type(value) is not _KINDS[kind]:
        raise InvalidInput(f"'{name}' must be a JSON {kind}")
    return value


def _change(change: Any) -> Json:
    return {
        name: _decoded(name, value, "object") if name in ("values", "key", "roles") else value
        for name, value in _decoded("each of changes", change, "object").items()
        if value is not None
    }


def _refuse_future(at: object) -> None:
    """The owner's capability would allow it, and a deadline sent as `at` would outrank all later writes."""
    if isinstance(at, str) and parse_time(at) > now() + _MINUTE:
        raise InvalidInput(
            "'at' is when a fact became true, so it cannot lie ahead; put the date in a property"
        )
