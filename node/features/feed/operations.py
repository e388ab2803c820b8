"""The change feed, which mirrors and `xm watch` read."""

import base64
import json
import os
from typing import Annotated

import trio
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import Field

from xm.node.core.access import Access
from xm.node.core.table import Arguments, operation
from xm.store.journal.entity import encode
from xm.store.read.feed import Page, Position, latest, read_page
from xm.store.read.listing import MAX_PAGE_ITEMS
from xm.store.read.serialize import Json
from xm.store.read.view import View

MAX_WAIT_SECONDS = 60
_NONCE_BYTES = 12
# So that the length of a cursor does not count the digits of its numbers.
_POSITION_BYTES = 120


class Feed(Arguments):
    cursor: Annotated[str, Field(max_length=4_096)] | None = None
    latest: bool = False
    # A struct on the wire loses the order of its keys, and is slower to read than JSON text.
    as_text: bool = False
    limit: int = Field(default=500, ge=1)
    wait: float = Field(default=0, ge=0, le=MAX_WAIT_SECONDS)


class _Cursors:
    """Sealed for one capability and space. Sealing a position twice gives cursors that look unrelated."""

    def __init__(self, access: Access) -> None:
        self._cipher = AESGCM(access.node.keyring.derived_key("xm feed cursor 2"))
        self._owner = f"{access.capability.id} {access.space().id}".encode()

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


@operation("feed", "read")
async def feed(access: Access, args: Feed) -> Json:
    """What changed since `cursor`; without one, everything, unless `latest`. `wait` waits for a change."""
    node, space, cursors = access.node, access.space(), _Cursors(access)
    node.running.mark_passive()
    position, deadline = cursors.open(args.cursor), trio.current_time() + args.wait
    is_mirror = space.id in node.directory.mirrors

    def read(view: View) -> Page:
        # A mirror that begins anew forgets records without a trace, and installs a schema.
        generation = view.catalog.version if is_mirror else 0
        start = position or (latest(view, generation) if args.latest else None)
        return read_page(view, start, min(args.limit, MAX_PAGE_ITEMS), generation)

    while True:
        changed = node.next_change(space)
        page = await access.read(read, space=space)
        position = page.position
        if page.items:
            break
        with trio.move_on_at(deadline) as waiting:
            await changed.wait()
        if waiting.cancelled_caught:
            break
        access.check_still_covers(space)
    items = {"text": encode(page.items)} if args.as_text else {"items": page.items}
    return {
        **items,
        "cursor": cursors.seal(position),
        "more": page.more,
        "reshare": access.permits("reshare"),
    }
