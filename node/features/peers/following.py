"""Keeping mirrors current.

A follower leaves one call open at its peer, which answers it with the next change. So changes arrive at
once, yet never faster than the follower takes them, and the peer keeps nothing for it but that call.
"""

import math
import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any

import trio
from pydantic import Field

from xm.errors import Denied, LimitExceeded, NotFound, Unreachable, XmError
from xm.node.core.call import Call, Caller, Progress
from xm.node.core.failures import unexpected
from xm.node.core.spaces import HeldSpace
from xm.node.features.peers.directory import Mirror
from xm.node.features.peers.network import WrongNode
from xm.node.features.peers.peering import Peering
from xm.node.features.peers.staging import Staging
from xm.store.journal.ids import now
from xm.store.mirror.reported import Lenient, checked
from xm.store.mirror.writer import MirrorWriter, stored_cursor
from xm.store.read.serialize import Json
from xm.wire import parse_json

_WAIT_SECONDS = 20
# For a page of a view that is a small part of a large space.
_PAGE_SECONDS = 60
_FIRST_PAUSE, _PAUSE_WHILE_UNREACHABLE, _LONGEST_PAUSE = 0.05, 3, 60
_SAVED_EVERY = 15_000_000
_REPORT_SECONDS = 1
# Larger pages are slower to parse, but where requests are counted they fill a mirror sooner.
_ITEMS_UNDER_A_RATE = 2_000
_AT_RATE = "waiting out the link's rate limit"


class _Page(Lenient):
    items: list[dict[str, Any]]
    cursor: Annotated[str, Field(max_length=4_096)]
    more: bool
    reshare: bool


class _Ended(Denied):
    """The link will never work again."""


async def follow_mirrors(peering: Peering) -> None:
    async with trio.open_nursery() as nursery:
        async for mirror in peering.mirrors_to_follow:
            mirror.following.cancel()
            mirror.following = trio.CancelScope()
            nursery.start_soon(_follow, peering, mirror, mirror.following)


async def sync(peering: Peering, mirror: Mirror, progress: Progress | None = None) -> None:
    """Return once the mirror holds all that the peer had when this was called. A rate is waited out."""
    called_at = trio.current_time()
    _followed_space(peering, mirror)
    while not await _acquired(mirror.turn):
        await _report(mirror, progress)
    try:
        if mirror.current_as_of <= called_at:  # or the sync before this one has done the work
            await _take(peering, mirror, None, progress)
    except _Ended as error:
        await end(peering, mirror, error.message)
        fate = "is kept as it was" if mirror.keep else "was dropped"
        raise Denied(f"{error.message}, so the mirror {fate}") from None
    except XmError as error:
        mirror.problem = error.message
        raise
    finally:
        mirror.turn.release()


async def _acquired(turn: trio.Lock) -> bool:
    with trio.move_on_after(_REPORT_SECONDS):
        await turn.acquire()
        return True
    return False


def resume(peering: Peering, mirror: Mirror) -> None:
    """Follow at once, whatever stood in the way under an earlier link."""
    mirror.ended, mirror.may_ask_at, mirror.is_rated = None, -math.inf, False
    peering.start_following(mirror)


def copy_anew(peering: Peering, mirror: Mirror) -> None:
    mirror.staging, mirror.problem = Staging(peering.core.scratch, None), "it is being copied anew"
    peering.start_following(mirror)


def withhold(peering: Peering, mirror: Mirror) -> None:
    """Stop sharing a mirror onward, also with those who are waiting for its next change."""
    if space := peering.core.spaces.with_id(mirror.space):
        mirror.reshare = False
        peering.directory.save_mirror(mirror)
        space.announce_change()


async def end(peering: Peering, mirror: Mirror, reason: str) -> None:
    with trio.CancelScope(shield=True):
        mirror.following.cancel()
        if (space := peering.core.spaces.with_id(mirror.space)) is None:
            return
        mirror.ended = mirror.problem = reason
        mirror.reshare, mirror.staging = False, None
        space.announce_change()
        if mirror.keep:
            peering.directory.save_mirror(mirror)
        else:
            await peering.core.drop_space(space)


async def _follow(peering: Peering, mirror: Mirror, scope: trio.CancelScope) -> None:
    pause = _FIRST_PAUSE
    with scope:
        while not mirror.ended:
            try:
                await sync(peering, mirror)
                with suppress(_Ended):  # the next sync ends the mirror
                    while True:
                        await _await_change(peering, mirror)
                        pause = _FIRST_PAUSE
            except Exception as cause:
                error = cause if isinstance(cause, XmError) else unexpected(cause, local=True)
                mirror.problem = error.message
                pause = min(pause, _PAUSE_WHILE_UNREACHABLE) if isinstance(error, Unreachable) else pause
            await trio.sleep(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, _LONGEST_PAUSE)


async def _await_change(peering: Peering, mirror: Mirror) -> None:
    await trio.sleep_until(mirror.may_ask_at)
    async with mirror.turn:  # a sync goes first, or these calls could take all that a rate allows
        staging, asked_at = mirror.staging, trio.current_time()
    if staging is None or staging.count:
        raise XmError("the last sync did not finish")
    if mirror.problem == _AT_RATE:
        mirror.problem = None
    cursor = staging.cursor
    if (page := await _fetch(peering, mirror, cursor, _WAIT_SECONDS)) is None:
        return
    async with mirror.turn:
        # A sync may have overtaken this page.
        if mirror.staging is staging and staging.cursor == cursor:
            await _take(peering, mirror, page, None)
            staging.cursor = staging.cursor if page.items else page.cursor  # past what is hidden from us
    if not page.items:
        await trio.sleep_until(asked_at + 1)  # a peer that never waits must not make us spin


async def _take(peering: Peering, mirror: Mirror, page: _Page | None, progress: Progress | None) -> None:
    """Fetch pages until they are complete, and write them as one. The caller holds the mirror's turn.

    If a fetch fails or the caller gives up, the pages that have arrived are kept for the next call.
    """
    call = Call(peering.core, Caller(peering.core.capabilities.root, peering.core.id, True), "peer.sync")
    call.pin(space := _followed_space(peering, mirror))
    if mirror.staging is None:
        mirror.staging = Staging(
            peering.core.scratch, await call.consult(lambda each: stored_cursor(each.db))
        )
    staging, asked_at, sent_at = mirror.staging, now(), -math.inf
    while True:
        while page is None:
            await _wait_out_rate(peering, mirror, progress)
            asked_at, sent_at = now(), trio.current_time()
            page = await _fetch(peering, mirror, staging.cursor, 0)
        if mirror.reshare and not page.reshare:
            withhold(peering, mirror)  # before anything arrives that may not be passed on
        if page.items:
            with _staged_pages_at_stake(mirror, staging):
                staging.add(call.scrub(page.items), page.cursor)
        if not (page.more and page.items):
            break
        mirror.problem, page = "it is catching up", None
        await _report(mirror, progress)
    if staging.count:
        peer, cursor = peering.directory.peer(mirror.peer).node, page.cursor
        with _staged_pages_at_stake(mirror, staging):
            await call.transact(lambda tx: MirrorWriter(tx, peer).write(staging.items(), cursor), mirror=True)
        staging.clear()
    if mirror.ended:
        return
    is_news = (
        mirror.reshare != page.reshare or asked_at // _SAVED_EVERY != (mirror.synced_at or 0) // _SAVED_EVERY
    )
    mirror.synced_at, mirror.problem, mirror.reshare = asked_at, None, page.reshare
    mirror.current_as_of = max(mirror.current_as_of, sent_at)
    if is_news and space.id in peering.directory.mirrors:
        peering.directory.save_mirror(mirror)


@contextmanager
def _staged_pages_at_stake(mirror: Mirror, staging: Staging) -> Iterator[None]:
    """Pages that cannot be staged or written would fail again, so the feed goes back to the stored cursor."""
    try:
        yield
    except Exception:
        staging.close()
        if mirror.staging is staging:
            mirror.staging = None
        raise


def _followed_space(peering: Peering, mirror: Mirror) -> HeldSpace:
    if mirror.ended:
        raise Denied(f"this mirror is no longer followed: {mirror.ended}")
    if (space := peering.core.spaces.with_id(mirror.space)) is None:
        raise Denied("the mirror was dropped")
    return space


async def _wait_out_rate(peering: Peering, mirror: Mirror, progress: Progress | None) -> None:
    """In short steps, since the link may be replaced or the mirror ended meanwhile."""
    while _followed_space(peering, mirror) and (left := mirror.may_ask_at - trio.current_time()) > 0:
        await _report(mirror, progress)
        await trio.sleep(min(left, _REPORT_SECONDS))


async def _report(mirror: Mirror, progress: Progress | None) -> None:
    if progress:
        received = f"{mirror.staging.count if mirror.staging else 0:,} changes received"
        await progress(f"{received}; {_AT_RATE}" if mirror.problem == _AT_RATE else received)


async def _fetch(peering: Peering, mirror: Mirror, cursor: str | None, wait: float) -> _Page | None:
    """None if the caller should ask again, no sooner than `mirror.may_ask_at`."""
    link = peering.directory.peer(mirror.peer).link
    arguments: Json = {"wait": wait, "as_text": True} | ({"cursor": cursor} if cursor else {})
    arguments |= {"limit": _ITEMS_UNDER_A_RATE} if mirror.is_rated else {}
    context = {"space": mirror.source} if mirror.source else {}
    # Our own clock ends the mirror, or a peer that is away would leave it standing.
    left = math.inf if link.token.expires_at is None else (link.token.expires_at - now()) / 1e6
    reply, ended = None, "capability has expired"
    with trio.move_on_after(max(left, 0)):
        try:
            reply = await peering.network.call(
                link, "feed", arguments, context, wait + _PAGE_SECONDS, hang_up=True
            )
        except WrongNode as error:
            raise Unreachable(error.message) from None
        except (Denied, NotFound) as error:
            ended = error.message
        except LimitExceeded as error:
            if (pause := error.retry_after) is None:
                raise
            # Asking now and then is how a revocation is noticed.
            pause = min(pause + random.uniform(0.01, _FIRST_PAUSE), left, _LONGEST_PAUSE)
            mirror.may_ask_at, mirror.is_rated, mirror.problem = trio.current_time() + pause, True, _AT_RATE
            return None
    if peering.directory.peer(mirror.peer).link.token != link.token:
        return None  # the answer is about a link that has been replaced
    if reply is None:
        raise _Ended(ended)
    text = reply["result"].get("text")
    return checked(_Page, reply["result"] | {"items": parse_json(text) if isinstance(text, str) else None})
