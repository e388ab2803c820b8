"""A session of the OpenAI Agents SDK, kept in xm."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast

from xm import AsyncClient, InvalidInput, NotFound, Record
from xm.adapters import verbatim
from xm.adapters.extras import needs_extra

with needs_extra("openai-agents"):
    from agents import TResponseInputItem
    from agents.memory import (
        SessionSettings,
        await_session_mutation,
        coerce_session_settings,
        resolve_session_limit,
    )

__all__ = ["XmSession"]

# An application may keep other records under the same session id.
_PROPERTY = "agent_item"
_ITEMS = {_PROPERTY: {"exists": True}}
_PAGE = 1_000


class XmSession:
    """A `Session` whose items are records of the xm session with its id.

    `memory` comes from `xm.connect_async`, and its maker closes it. As in the SDK's own sessions, a change
    that has begun is finished before a cancellation takes effect.
    """

    def __init__(
        self,
        session_id: str,
        memory: AsyncClient,
        *,
        session_settings: SessionSettings | dict[str, Any] | None = None,
    ) -> None:
        if not isinstance(memory, AsyncClient):
            raise TypeError("XmSession takes a client from xm.connect_async()")
        if not (isinstance(session_id, str) and session_id):
            # Without an id, reading and clearing would reach every conversation of the space.
            raise InvalidInput("the id of a session must be text, and not empty")
        self.session_id = session_id
        self.session_settings: SessionSettings | None = coerce_session_settings(session_settings or {})
        self._memory = memory

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """The latest `limit` items, or all, with the oldest first."""
        limit = resolve_session_limit(limit, self.session_settings)
        records = await self._records()
        if limit is not None and limit >= 0:
            records = records[max(len(records) - limit, 0) :]
        return [_item(record) for record in records]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        # `add` would take a repeated message for a retry, and leave it out.
        if changes := [{"op": "put", "session": self.session_id, **_record(item)} for item in items]:
            await await_session_mutation(self._memory.apply(changes))

    async def pop_item(self) -> TResponseInputItem | None:
        return await await_session_mutation(self._pop())

    async def clear_session(self) -> None:
        with suppress(NotFound):
            await await_session_mutation(self._memory.delete_all(_ITEMS, in_session=self.session_id))

    async def _pop(self) -> TResponseInputItem | None:
        for record in reversed(await self._records()):
            with suppress(NotFound):  # another caller took that one
                await self._memory.delete(record["id"])
                return _item(record)
        return None

    async def _records(self) -> list[Record]:
        """A listing has the order in which the records were made, also within a batch."""
        memory = self._memory
        listed = memory.each(memory.nodes, None, _ITEMS, in_session=self.session_id, limit=_PAGE)
        try:
            return [record async for record in listed]
        except NotFound:  # the first write makes the space
            return []


def _texts(item: Any) -> list[tuple[dict[str, Any], str]]:
    """Where a message of the user or the assistant holds text: each object, with the key."""
    if not isinstance(item, dict) or item.get("role") not in ("user", "assistant"):
        return []
    content = item.get("content")
    if isinstance(content, list):
        return [(p, "text") for p in content if isinstance(p, dict) and isinstance(p.get("text"), str)]
    return [(item, "content")] if isinstance(content, str) else []


def _record(given: Mapping[str, Any]) -> dict[str, Any]:
    item = json.loads(json.dumps(given))
    places = _texts(item)
    text = "\n".join(holder[key] for holder, key in places)
    if not text.strip():
        return {"type": "agent_item", "values": {_PROPERTY: verbatim.wrapped(item)}}
    content = verbatim.valid_unicode(text)
    if len(places) == 1 and content == text:
        # Stored once, the text costs a context pack its tokens once.
        holder, key = places[0]
        holder[key] = ""
    values = {"role": item["role"], "content": content, _PROPERTY: verbatim.wrapped(item)}
    return {"type": "message", "values": values}


def _item(record: Record) -> TResponseInputItem:
    item = verbatim.unwrapped(record["properties"][_PROPERTY])
    if len(places := _texts(item)) == 1:
        holder, key = places[0]
        holder[key] = holder[key] or record["properties"].get("content", "")
    return cast(TResponseInputItem, item)
