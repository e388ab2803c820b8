"""What a handler is given: one caller's reach into its space, and nothing wider."""

import json
from collections.abc import Callable, Sequence, Set
from datetime import tzinfo
from typing import Any, TypeVar, cast

from xm.node.core.call import Call
from xm.store.read.view import View
from xm.store.write import sessions
from xm.store.write.editor import Editor
from xm.types.common import MemoryType
from xm.types.queries import Solutions
from xm.types.sessions import Session

T = TypeVar("T")


class RawJson(dict[str, Any]):
    """A result that is JSON already. Parsing a large one only to serialize it again would double its cost."""

    def __init__(self, text: bytes) -> None:
        self.text = text


class Access:
    def __init__(self, call: Call) -> None:
        self._call = call
        self.operation = call.operation
        self.grant = call.grant
        self.is_owner = call.capability.is_root
        # Whether the request came over the owner's socket or from the console.
        self.is_local = call.caller.local
        self.node_id = call.core.id
        self.caller_node_id = call.caller.node
        self.session = call.caller.session
        # Takes links out of data that the gate could not, such as a file's or a model's.
        self.scrub = call.scrub
        # What is added here goes to the caller with the result.
        self.notices = call.notices

    @property
    def zone(self) -> tzinfo | None:
        """The caller's time zone, if it has said."""
        return self._call.caller.zone

    @property
    def own_nodes(self) -> Set[str]:
        """The nodes whose words are the caller's own, and not reports."""
        return self._call.own_nodes

    def device_name(self, node: str) -> str | None:
        """For the owner, the name of another of their devices."""
        return self._call.core.own_nodes.get(node) if self.is_owner and node != self.node_id else None

    def permits(self, permission: str) -> bool:
        return self._call.permits(permission)

    def require(self, permission: str) -> None:
        self._call.require(permission)

    def log(self, detail: str) -> None:
        """Name what was made in the audit log. Never give it a stored value."""
        self._call.logged.detail = detail

    def open_space(self, *, create: bool = False, or_absent: bool = False) -> bool:
        """Refuse if the space is not there. From now on, stay with it whatever happens to its name.

        With `or_absent`, a caller that said `missing_ok` gets an empty one, which takes no commit.
        Returns whether it is a real one.
        """
        self._call.may_be_absent |= or_absent
        self._call.pin(space := self._call.space(create=create))
        return space.state != "absent"

    def name_of(self, capability_id: str) -> str | None:
        """The name of a capability that the caller manages."""
        return self._call.name_of(capability_id)

    async def project_names(self, *, create: bool = False) -> list[str]:
        """What the rules for the caller's repository are stored under. New ones take the first."""
        spaces, checkout = await self._call.projects(create=create), self._call.caller.checkout
        labels = (label for each in spaces for label in self._call.core.projects.labels_of(each))
        return [*labels, *(checkout.names if checkout else ())]

    async def in_thread(self, work: Callable[[], T]) -> T:
        return await self._call.in_thread(work)

    def report_progress(self, text: str) -> None:
        """For work in a thread."""
        self._call.report_progress(text)

    async def read(self, work: Callable[[View], T], as_of: str | None = None) -> T:
        """Run `work` in a thread, on a snapshot of what the caller may see."""
        return await self._call.read(work, as_of)

    async def write(
        self,
        work: Callable[[Editor], T],
        *,
        at: str | None = None,
        source: str | None = None,
        text: str | None = None,
        memory_type: MemoryType | None = None,
        commit: bool = True,
    ) -> T:
        """Run `work` in a thread as one batch, which is durable on return. A first write makes the space."""
        return await self._call.transact(
            lambda tx: work(Editor(tx)),
            at=at,
            source=source,
            text=text,
            memory_type=memory_type,
            commit=commit,
        )

    async def sparql(
        self,
        query: str,
        as_of: str | None,
        *,
        seconds: float,
        max_bytes: int,
        join: Sequence[str] = (),
        is_result: bool = False,
    ) -> Solutions:
        """W3C results JSON. If it `is_result` of the operation as it stands, it may be left unparsed."""
        self.require("query")
        answer = await self._call.sparql(query, as_of, seconds=seconds, max_bytes=max_bytes, join=join)
        raw = is_result and self._call.caller.takes_raw_json
        return cast(Solutions, RawJson(answer) if raw else json.loads(answer))

    async def sessions(self) -> list[Session]:
        """Newest first. A purpose may speak of anything, so a part of the space sees only its own."""
        self.require("read")
        started = await self._call.consult(lambda snapshot: sessions.started(snapshot.db))
        return [
            each
            for each in started
            if self.grant.scope.whole or self._call.answers_for(each["capability"] or "")
        ]
