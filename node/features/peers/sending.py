"""Sending a mirror's outbox to its peer."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

import trio

from xm.errors import Denied, LimitExceeded, NotFound, Unreachable
from xm.node.core.capabilities.links import Link
from xm.node.core.spaces import HeldSpace
from xm.node.core.transfers import MAX_GUEST_BYTES
from xm.node.core.workers.warming import Progress
from xm.node.features.peers.directory import Mirror
from xm.node.features.peers.network import Network, WrongNode
from xm.node.features.peers.peering import Peering
from xm.store.journal.ids import now
from xm.store.journal.snapshot import Snapshot
from xm.store.mirror.reported import Lenient, checked
from xm.store.outbox import table
from xm.store.outbox.steps import Time
from xm.store.read.serialize import Json

_PIECE_CHARACTERS = 1_000_000
# The peer applies these in one transaction, during which its own writes wait.
_WRITES_AT_ONCE = 250
_SECONDS, _SECONDS_FOR_BULK = 90, 1_800
_REASON_CHARACTERS = 500
_TOO_LARGE = f"it is larger than the {MAX_GUEST_BYTES >> 20} MiB that a share link may send at once"


class _Judgement(Lenient):
    refused: dict[str, str]
    after: Time


@dataclass
class _Piece:
    """Rows of the outbox. Unless it `ends` with a write, that goes on in the next piece."""

    up_to: int
    text: str = ""
    ends: bool = True
    batches: list[str] = field(default_factory=list)


def refusals_in(space: str, mirror: Mirror) -> str | None:
    if count := mirror.outbox.set_aside:
        return f"space '{space}': refused writes are set aside ({count:,}); see 'xm outbox list'"
    return None


async def count(peering: Peering, mirror: Mirror, space: HeldSpace) -> None:
    counts = await peering.call_in(space).consult(lambda snapshot: table.counts(snapshot.db))
    mirror.outbox.waiting, mirror.outbox.set_aside = counts


async def send(peering: Peering, mirror: Mirror, space: HeldSpace, progress: Progress | None) -> None:
    """Have the peer judge all that the outbox holds now. The caller holds the mirror's turn.

    The verdicts are stored with the next copy of the peer's state. If they are lost before that, the writes
    are sent again, and the peer knows them by their ids.
    """
    outbox, call = mirror.outbox, peering.call_in(space)
    if not outbox.has_news:
        return
    outbox.has_news = False

    def start(snapshot: Snapshot) -> tuple[tuple[int, int], int, _Piece]:
        last = table.last_row(snapshot.db)
        return table.counts(snapshot.db), last, _piece(snapshot, outbox.judged.up_to, last)

    try:
        (outbox.waiting, outbox.set_aside), last, piece = await call.consult(start)
        upload, size, batches = None, 0, list[str]()
        while piece.text:
            size, batches = size + len(piece.text.encode()), batches + piece.batches
            is_too_large = size > MAX_GUEST_BYTES and not mirror.is_own
            if piece.ends:
                refused = (
                    dict.fromkeys(batches, _TOO_LARGE)
                    if is_too_large
                    else await _submit(peering, mirror, upload, piece.text, batches)
                )
                outbox.judged.refusals |= refused
                outbox.judged.up_to, upload, size, batches = piece.up_to, None, 0, []
            elif not is_too_large:
                link = peering.directory.peer_of(mirror).link
                upload = await upload_piece(peering.network, link, mirror.context, upload, piece.text)
            if piece.up_to >= last:
                break
            if progress:
                await progress(f"sending {outbox.waiting:,} writes: {piece.up_to / last:.0%}")
            piece = await call.consult(partial(_piece, after=piece.up_to, last=last))
    except BaseException:
        outbox.has_news = True
        raise


def _piece(snapshot: Snapshot, after: int, last: int) -> _Piece:
    """Whole writes, or one row of a long one, which travels alone."""
    piece, texts, size = _Piece(after), list[str](), 0
    rows = table.rows(snapshot.db, "outbox", after)
    row = next(rows, None)
    while row and row.n <= last and size < _PIECE_CHARACTERS and len(texts) < _WRITES_AT_ONCE:
        following = next(rows, None)
        goes_on = following is not None and following.head is None
        if goes_on and texts:
            break
        texts.append(row.text)
        piece.up_to, piece.ends, size = row.n, not goes_on, size + len(texts[-1])
        piece.batches += [row.batch] if row.head else []
        row = None if goes_on or row.head is None else following
    piece.text = "".join(texts)
    return piece


async def _submit(
    peering: Peering, mirror: Mirror, upload: str | None, text: str, batches: Iterable[str]
) -> dict[str, str]:
    """Why each of these writes was refused."""
    link, outbox = peering.directory.peer_of(mirror).link, mirror.outbox
    arguments = {"text": text, "upload": upload, "after": outbox.after, "space_id": mirror.home_space}
    try:
        result = await call_patiently(peering.network, link, "outbox.receive", arguments, mirror.context)
    except (Denied, NotFound) as error:
        if mirror.is_own:
            raise
        return dict.fromkeys(batches, error.message[:_REASON_CHARACTERS])
    judgement = checked(_Judgement, result)
    outbox.after = judgement.after
    return {id_: judgement.refused[id_][:_REASON_CHARACTERS] for id_ in batches if id_ in judgement.refused}


async def upload_piece(network: Network, link: Link, context: Json, upload: str | None, text: str) -> str:
    return str(
        (await call_patiently(network, link, "outbox.upload", {"upload": upload, "text": text}, context))[
            "upload"
        ]
    )


async def call_patiently(
    network: Network, link: Link, operation: str, arguments: Json, context: Json
) -> Json:
    """The result. A rate is waited out."""
    given = {name: value for name, value in arguments.items() if value is not None}
    seconds = _SECONDS_FOR_BULK if "upload" in given else _SECONDS
    while True:
        clock = {"clock": now()} if operation == "outbox.receive" else {}
        try:
            reply = await network.call(link, operation, given | clock, context, seconds, hang_up=True)
        except WrongNode as error:
            raise Unreachable(error.message) from None
        except LimitExceeded as error:
            if error.retry_after is None:
                raise
            await trio.sleep(min(error.retry_after + 0.01, 60))
        else:
            return dict(reply["result"])
