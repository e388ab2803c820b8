"""Following the changes of one caller's view."""

import base64
import json
import os

import trio
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from xm.node.core.call import Call, Service
from xm.store.read.feed import Page, Position, latest, read_page
from xm.store.read.listing import MAX_PAGE_ITEMS
from xm.store.read.view import View

_NONCE_BYTES = 12
# So that the length of a cursor does not count the digits of its numbers.
_POSITION_BYTES = 120


class _Cursors:
    """Sealed for one capability and space. Sealing a position twice gives cursors that look unrelated."""

    def __init__(self, call: Call) -> None:
        self._cipher = AESGCM(call.core.keyring.derived_key("xm feed cursor 2"))
        self._owner = f"{call.capability.id} {call.space().id}".encode()

    def seal(self, position: Position) -> str:
        nonce, text = os.urandom(_NONCE_BYTES), json.dumps([*vars(position).values()]).ljust(_POSITION_BYTES)
        return (base64.b32encode(nonce + self._cipher.encrypt(nonce, text.encode(), self._owner))).decode()

    def open(self, cursor: str | None) -> Position | None:
        try:
            raw = base64.b32decode(cursor or "")
            return Position(
                *json.loads(self._cipher.decrypt(raw[:_NONCE_BYTES], raw[_NONCE_BYTES:], self._owner))
            )
        except (ValueError, InvalidTag):
            return None


class Follower(Service):
    async def next_page(
        self, cursor: str | None, limit: int, wait: float, *, from_now: bool
    ) -> tuple[Page, str]:
        """With the cursor that goes on from it. It waits up to `wait` seconds for a change."""
        call = self._call
        call.require("read")
        space, cursors = call.space(), _Cursors(call)
        call.core.running.mark_passive()
        position, deadline = cursors.open(cursor), trio.current_time() + wait
        mirror = call.core.mirrors.get(space.id)

        def read(view: View) -> Page:
            # A mirror that begins anew forgets records without a trace, and installs a schema.
            # One that takes writes also forgets those that were refused, and starts an epoch.
            generation = (
                0 if mirror is None else view.position[0] if mirror.writable else view.catalog.version
            )
            start = position or (latest(view, generation) if from_now else None)
            return read_page(view, start, min(limit, MAX_PAGE_ITEMS), generation)

        while True:
            changed = space.next_change
            page = await call.read(read, space=space)
            position = page.position
            if not page.items:
                with trio.move_on_at(deadline):
                    await changed.wait()
                    call.check_still_covers(space)
                    continue
            return page, cursors.seal(position)
