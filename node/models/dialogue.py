"""Getting checked data out of a model. What fails a check goes back with its error, and nothing else does."""

import json
import re
from collections.abc import Awaitable, Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from xm.errors import InvalidInput, XmError
from xm.node.models.calls import Calls, Messages, PromptTooLong
from xm.store.journal.entity import encode
from xm.store.read.serialize import Json

T = TypeVar("T")
M = TypeVar("M", bound="Item")

ATTEMPTS = 3
MAX_ITEMS = 500
_ECHOED_CHARACTERS = 6_000
_REFUSAL_CHARACTERS = 500


class Item(BaseModel):
    """A piece of a reply."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    @property
    def subject(self) -> Hashable:
        """Equal for an item and its correction."""
        return self.model_dump_json(exclude={"quote", "quotes"})


class Unusable(XmError):
    """The model never gave a reply that passed."""


class CutOff(Unusable):
    """The prompt or the reply ran past its limit, so the task should be divided."""


@dataclass(frozen=True)
class Rejection:
    part: str
    item: Any
    reason: str


# The lists that a reply holds: for each, the type of its items and the function that takes or refuses one.
Parts = Mapping[str, tuple[type[Item], Callable[[Any], None]]]


@cache
def prompt(package: str, *names: str) -> str:
    """The files of these names in the package's folder `prompts`, one after another."""
    return "\n".join((files(package) / "prompts" / f"{name}.md").read_text("utf-8") for name in names)


@cache
def _shape(kind: type[Item]) -> Json:
    """The JSON Schema of an item, in the strict form that providers accept: flat, closed, all required."""
    schema = kind.model_json_schema()

    def strict(node: Any) -> Any:
        if "$ref" in node:
            return strict(schema["$defs"][node["$ref"].rpartition("/")[2]])
        if "properties" in node:
            return _object({name: strict(each) for name, each in node["properties"].items()})
        if "items" in node:
            return {"type": "array", "items": strict(node["items"])}
        return {key: node[key] for key in ("type", "enum", "anyOf") if key in node}

    return dict(strict(schema))


def _object(properties: Json) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _json_in(calls: Calls, reply: Json) -> Json:
    if reply["cut_off"]:
        raise InvalidInput("the reply was cut off at max_output_tokens; keep quotes short and repeat nothing")
    text = reply["text"].rpartition("</think>")[2]
    # Models wrap JSON in fences and pleasantries. Only the outermost object will do.
    if start := re.search(r'\{\s*"', text):
        try:
            data: Json = calls.access.scrub(json.JSONDecoder().raw_decode(text, start.start())[0])
            return data
        except (ValueError, RecursionError):
            pass
    raise InvalidInput("the reply was not one whole JSON object")


def _validated(kind: type[M], data: object) -> M:
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        raise InvalidInput(f"{'.'.join(map(str, problem['loc'])) or 'the item'}: {problem['msg']}") from None


def _dead_end(calls: Calls, reply: Json) -> str | None:
    """Why neither asking again nor dividing the task would help."""
    if reply["refusal"]:
        words = " ".join(reply["refusal"].encode(errors="replace").decode().split())
        return f"the model declined: {calls.access.scrub(words)[:_REFUSAL_CHARACTERS]}"
    if reply["only_thought"]:
        return (
            f"the model spent its limit of {reply['limit']:,} tokens on thinking, and gave no whole answer; "
            "lower reasoning_effort in the setting model_options, or raise max_output_tokens"
        )
    return None


async def _until_usable(
    calls: Calls,
    stage: str,
    messages: Messages,
    shape: Json,
    take: Callable[[Json], Awaitable[T]],
    *,
    lasting: Json | None,
    judge: bool = False,
    divisible: bool = False,
) -> T:
    retry: Messages = []
    for _ in range(ATTEMPTS):
        try:
            # The closing brace of `lasting` stands for the comma that follows it in the message.
            start = len(encode(lasting)) if lasting else 0
            reply = await calls.complete(stage, messages + retry, shape, lasting=start, judge=judge)
        except PromptTooLong as error:
            raise (CutOff(error.message) if divisible else error) from None
        step = calls.steps[-1]
        if dead_end := _dead_end(calls, reply):
            step["error"] = dead_end
            raise Unusable(dead_end)
        if reply["cut_off"] and divisible:
            step["error"] = "the reply was cut off, so the text is read in smaller pieces"
            raise CutOff(step["error"])
        try:
            return await take(_json_in(calls, reply))
        except InvalidInput as error:
            step["error"] = reason = error.message
        said = reply["text"][:_ECHOED_CHARACTERS].encode(errors="replace").decode()
        retry = _turn(said or "(nothing)", f"{prompt(__package__, 'again')}\n{encode({'error': reason})}")
    raise Unusable(f"the model gave no usable reply in {ATTEMPTS} attempts: {reason}")


def _opening(instructions: str, lasting: Json | None, payload: Json) -> Messages:
    """What is the same in many calls comes first, since providers cache the start of a prompt."""
    # As JSON, users' text cannot pass for instructions' structure.
    message = encode((lasting or {}) | payload)
    return [{"role": "system", "content": instructions}, {"role": "user", "content": message}]


def _turn(said: str, answer: str) -> Messages:
    return [{"role": "assistant", "content": said}, {"role": "user", "content": answer}]


async def settle(
    calls: Calls,
    stage: str,
    instructions: str,
    payload: Json,
    kind: type[M],
    check: Callable[[M], Awaitable[T]],
    *,
    lasting: Json | None = None,
) -> T:
    """One item. `check` raises InvalidInput to send it back."""
    messages = _opening(instructions, lasting, payload)
    return await _until_usable(
        calls, stage, messages, _shape(kind), lambda data: check(_validated(kind, data)), lasting=lasting
    )


async def gather(
    calls: Calls,
    stage: str,
    instructions: str,
    payload: Json,
    parts: Parts,
    *,
    lasting: Json | None = None,
    lacking: Callable[[], list[str]] = list,
    judge: bool = False,
    divisible: bool = False,
) -> list[Rejection]:
    """Lists of items, each taken or refused alone. Returns those still refused after one round of repair.

    `lacking` names what the accepted items leave incomplete.
    """
    shape = _object({name: {"type": "array", "items": _shape(kind)} for name, (kind, _) in parts.items()})
    rejected: dict[Hashable, Rejection] = {}

    async def take(data: Json) -> Json:
        lists = {name: data[name] or [] for name in parts if name in data}
        if not lists or not all(
            isinstance(items, list) and len(items) <= MAX_ITEMS for items in lists.values()
        ):
            raise InvalidInput(
                f"the reply must hold the lists {', '.join(parts)}, of at most {MAX_ITEMS} items"
            )
        await calls.access.in_thread(lambda: _take_items(parts, lists, rejected))
        return lists

    messages = _opening(instructions, lasting, payload)
    said = await _until_usable(
        calls, stage, messages, shape, take, lasting=lasting, judge=judge, divisible=divisible
    )
    if problems := [{"in": r.part, "item": r.item, "error": r.reason} for r in rejected.values()] + [
        {"error": text} for text in lacking()
    ]:
        calls.steps[-1]["error"] = "; ".join(str(problem["error"]) for problem in problems[:10])
        messages += _turn(encode(said), f"{prompt(__package__, 'repair')}\n{encode(problems)}")
        with suppress(Unusable, PromptTooLong):
            await _until_usable(calls, f"{stage}_repair", messages, shape, take, lasting=lasting, judge=judge)
    return list(rejected.values())


def _take_items(parts: Parts, lists: Json, rejected: dict[Hashable, Rejection]) -> None:
    for name, items in lists.items():
        kind, accept = parts[name]
        for data in items:
            subject: Hashable = encode(data)
            try:
                item = _validated(kind, data)
                subject = item.subject
                accept(item)
                rejected.pop((name, subject), None)
            except InvalidInput as error:
                rejected[name, subject] = Rejection(name, data, error.message)
