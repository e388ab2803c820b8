"""Keeping mirrors current.

A follower leaves one call open at its peer, which answers it with the next change. So changes arrive at
once, yet never faster than the follower takes them, and the peer keeps nothing for it but that call.
"""

import math
import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Annotated, Any

import trio
from pydantic import Field

from xm.errors import Denied, LimitExceeded, NotFound, Unreachable, XmError
from xm.node.core.call import Call
from xm.node.core.failures import unexpected
from xm.node.core.spaces import HeldSpace
from xm.node.core.workers.warming import Progress
from xm.node.features.peers.backoff import Backoff
from xm.node.features.peers.directory import Mirror
from xm.node.features.peers.network import WrongNode
from xm.node.features.peers.peering import Peering
from xm.node.features.peers.sending import send
from xm.node.features.peers.staging import Staging
from xm.store.journal.ids import now
from xm.store.mirror.journal_writer import JournalWriter
from xm.store.mirror.reported import Lenient, checked
from xm.store.mirror.writer import MirrorWriter, store_cursor, stored_cursor
from xm.store.outbox import table
from xm.store.outbox.clock import offset_between
from xm.store.outbox.joining import set_aside_forgotten
from xm.store.outbox.rebasing import Judged, Written, rebase
from xm.store.outbox.steps import Time
from xm.store.read.serialize import Json
from xm.store.write.transaction import Transaction
from xm.wire import parse_json

_WAIT_SECONDS = 20
# For a page of a view that is a small part of a large space.
_PAGE_SECONDS = 60
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 60
_SAVED_EVERY = 15_000_000
# A smaller change in the difference of two clocks may be the time that a message took.
_CLOCK_STEP = 1_000_000
_REPORT_SECONDS = 1
# Larger pages are slower to parse, but where requests are counted they fill a mirror sooner.
_ITEMS_UNDER_A_RATE = 2_000
_AT_RATE = "waiting out the share link's rate limit"


class _Page(Lenient):
    items: list[dict[str, Any]]
    cursor: Annotated[str, Field(max_length=4_096)]
    more: bool
    reshare: bool
    clock: Time | None = None


class _Ended(Denied):
    """The link will never work again."""


async def follow_mirrors(peering: Peering) -> None:
    async with trio.open_nursery() as nursery:
        async for mirror in peering.mirrors_to_follow:
            mirror.following.cancel()
            mirror.following = trio.CancelScope()
            nursery.start_soon(_follow, peering, mirror, mirror.following)


async def sync(peering: Peering, mirror: Mirror, progress: Progress | None = None) -> None:
    """Return once each side holds all that the other had when this was called. A rate is waited out."""
    called_at = trio.current_time()
    _followed_space(peering, mirror)
    while not await _acquired(mirror.turn):
        await _report(mirror, progress)
    try:
        # The sync before this one may have done the work.
        if mirror.current_as_of <= called_at or _has_unsettled(mirror):
            if mirror.writable:
                await send(peering, mirror, _followed_space(peering, mirror), progress)
            await _take(peering, mirror, None, progress)
    except _Ended as error:
        if mirror.is_own:
            raise
        fate = await end(peering, mirror, error.message)
        raise Denied(f"{error.message}, so the mirror {fate}") from None
    except XmError as error:
        mirror.problem = error.message
        raise
    finally:
        mirror.turn.release()


def _has_unsettled(mirror: Mirror) -> bool:
    return mirror.writable and (mirror.outbox.has_news or mirror.outbox.judged.up_to > 0)


async def _acquired(turn: trio.Lock) -> bool:
    with trio.move_on_after(_REPORT_SECONDS):
        await turn.acquire()
        return True
    return False


def resume(peering: Peering, mirror: Mirror) -> None:
    """Follow at once, whatever stood in the way under an earlier link."""
    mirror.ended, mirror.may_ask_at, mirror.is_rated = None, -math.inf, False
    mirror.outbox.has_news = True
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


async def end(peering: Peering, mirror: Mirror, reason: str) -> str:
    """Returns what became of the mirror. What the owner wrote is never dropped with it."""
    with trio.CancelScope(shield=True):
        mirror.following.cancel()
        if (space := peering.core.spaces.with_id(mirror.space)) is None:
            return "was dropped"
        mirror.ended = mirror.problem = reason
        mirror.reshare, mirror.staging = False, None
        space.announce_change()
        is_needed = mirror.writable and await give_up(peering, mirror, space, reason)
        if not (mirror.keep or is_needed):
            await peering.core.drop_space(space)
            return "was dropped"
        peering.directory.save_mirror(mirror)
    fate = "is kept as it was" if mirror.keep else "was emptied"
    return f"{fate}; 'xm outbox list' shows your writes to it" if mirror.outbox.set_aside else fate


async def give_up(peering: Peering, mirror: Mirror, space: HeldSpace, reason: str) -> bool:
    """Set the writes aside that wait, and empty the copy unless it is kept. Says if it holds the owner's."""
    outbox = mirror.outbox

    def run(tx: Transaction) -> tuple[int, int]:
        db, items = tx.batch.db, [] if mirror.keep else [{"op": "reset"}]
        unjudged = (row.batch for row in table.rows(db, "outbox", outbox.judged.up_to))
        judged = Judged(table.last_row(db), outbox.judged.refusals | dict.fromkeys(unjudged, reason))
        rebase(tx, lambda: _written(tx, mirror, "", items, ""), judged, 0, mirror.clock_offset)
        tx.batch.erases |= not mirror.keep
        return table.counts(db)

    outbox.waiting, outbox.set_aside = await peering.call_in(space).transact(
        run, mirror=True, then=outbox.note_settled
    )
    return bool(outbox.set_aside or peering.core.spaces.conversations_of(space))


async def _follow(peering: Peering, mirror: Mirror, scope: trio.CancelScope) -> None:
    backoff = Backoff(_FIRST_PAUSE, _LONGEST_PAUSE)
    with scope:
        while not mirror.ended:
            error = None
            try:
                await sync(peering, mirror)
                with suppress(_Ended):  # the next sync ends the mirror
                    while True:
                        await _await_change(peering, mirror)
                        backoff.reset()
            except Exception as cause:
                error = cause if isinstance(cause, XmError) else unexpected(cause, local=True)
                mirror.problem = error.message
            await backoff.wait(error)


async def _await_change(peering: Peering, mirror: Mirror) -> None:
    await trio.sleep_until(mirror.may_ask_at)
    async with mirror.turn:  # a sync goes first, or these calls could take all that a rate allows
        staging, asked_at = mirror.staging, trio.current_time()
    if staging is None or staging.count:
        raise XmError("the last sync did not finish")
    if mirror.problem == _AT_RATE:
        mirror.problem = None
    cursor, page = staging.cursor, None
    with trio.CancelScope() as mirror.outbox.listening:
        if not _has_unsettled(mirror):
            page = await _fetch(peering, mirror, cursor, _WAIT_SECONDS)
    if _has_unsettled(mirror):
        await sync(peering, mirror)
        return
    if page is None:
        return
    async with mirror.turn:
        # A sync may have overtaken this page.
        if mirror.staging is staging and staging.cursor == cursor and not _has_unsettled(mirror):
            await _take(peering, mirror, page, None)
            staging.cursor = staging.cursor if page.items else page.cursor  # past what is hidden from us
    if not page.items:
        await trio.sleep_until(asked_at + 1)  # a peer that never waits must not make us spin


async def _take(peering: Peering, mirror: Mirror, page: _Page | None, progress: Progress | None) -> None:
    """Fetch pages until they are complete, and write them as one. The caller holds the mirror's turn.

    If a fetch fails or the caller gives up, the pages that have arrived are kept for the next call.
    """
    call = peering.call_in(space := _followed_space(peering, mirror))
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
        arrived_at = now()
        if mirror.reshare and not page.reshare:
            withhold(peering, mirror)  # before anything arrives that may not be passed on
        if page.items:
            with _staged_pages_at_stake(mirror, staging):
                staging.add(call.scrub(page.items), page.cursor)
        if not (page.more and page.items):
            break
        mirror.problem, page = "it is catching up", None
        await _report(mirror, progress)
    offset = offset_between(page.clock, arrived_at) if page.clock and mirror.writable else 0
    is_reset = abs(offset - mirror.clock_offset) > _CLOCK_STEP
    mirror.clock_offset = offset if is_reset else mirror.clock_offset
    if staging.count or mirror.outbox.judged.up_to:
        await _store(call, mirror, peering.directory.peer_of(mirror).node, staging, page)
    if mirror.ended:
        return
    is_news = (
        mirror.reshare != page.reshare or asked_at // _SAVED_EVERY != (mirror.synced_at or 0) // _SAVED_EVERY
    )
    mirror.synced_at, mirror.problem, mirror.reshare = asked_at, None, page.reshare
    mirror.current_as_of = max(mirror.current_as_of, sent_at)
    if (is_news or is_reset) and space.id in peering.directory.mirrors:
        peering.directory.save_mirror(mirror)


async def _store(call: Call, mirror: Mirror, node: str, staging: Staging, page: _Page) -> None:
    outbox = mirror.outbox

    def run(tx: Transaction) -> tuple[int, int]:
        write = partial(_written, tx, mirror, node, staging.items(), page.cursor)
        if not mirror.writable:
            write()
            return 0, 0
        if mirror.is_own and staging.is_anew and stored_cursor(tx.batch.db):
            kept = (item["row"][0] for item in staging.items() if item["op"] == "batch")
            set_aside_forgotten(tx.batch.snapshot, kept)
        rebase(tx, write, outbox.judged, page.clock or 0, mirror.clock_offset)
        return table.counts(tx.batch.db)

    with _staged_pages_at_stake(mirror, staging):
        outbox.waiting, outbox.set_aside = await call.transact(run, mirror=True, then=outbox.note_settled)
    staging.cursor = page.cursor
    staging.clear()


def _written(tx: Transaction, mirror: Mirror, node: str, items: Iterable[Json], cursor: str) -> Written:
    writer = JournalWriter(tx) if mirror.is_own else MirrorWriter(tx, node)
    writer.write(items)
    store_cursor(tx.batch.db, cursor, is_exact=mirror.is_own)
    return writer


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
    link, operation = peering.directory.peer_of(mirror).link, "feed"
    arguments: Json = {"wait": wait, "as_text": True}
    arguments |= {"limit": _ITEMS_UNDER_A_RATE} if mirror.is_rated else {}
    if mirror.is_own:
        operation, arguments = "device.journal", {"space_id": mirror.home_space}
    arguments |= {"cursor": cursor} if cursor else {}
    # Our own clock ends the mirror, or a peer that is away would leave it standing.
    left = math.inf if link.token.expires_at is None else (link.token.expires_at - now()) / 1e6
    # But a wrong clock must not set writes aside that a peer which is there would take.
    left = math.inf if mirror.writable else left
    reply, ended = None, "capability has expired"
    with trio.move_on_after(max(left, 0)):
        try:
            reply = await peering.network.call(
                link, operation, arguments, mirror.context, wait + _PAGE_SECONDS, hang_up=True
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
    if peering.directory.peer_of(mirror).link.token != link.token:
        return None  # the answer is about a link that has been replaced
    if reply is None:
        raise _Ended(ended)
    text = reply["result"].get("text")
    return checked(_Page, reply["result"] | {"items": parse_json(text) if isinstance(text, str) else None})
