"""Data in and out."""

import hmac
from base64 import b64encode
from hashlib import sha256
from typing import IO, cast

import trio

from xm.node.core.access import Access
from xm.node.core.table import Arguments, operation
from xm.node.core.writes import Write, write
from xm.store.exchange import formats
from xm.store.read.serialize import Json
from xm.store.read.view import Snapshot, View
from xm.store.write import sessions
from xm.store.write.transaction import Transaction


class Piece(Arguments):
    text: str
    upload: str | None = None


class File(Arguments):
    """`filename` only hints at the format."""

    format: str | None = None
    filename: str | None = None
    type: str | None = None


class Import(Piece, File, Write):
    pass


class NextPiece(Arguments):
    download: str


@operation("import.upload", "create", "update", unscrubbed=("text",))
async def upload(access: Access, args: Piece) -> Json:
    """One piece of a large import. The next piece, or `import`, names the id that this returns."""
    access.space(create=True)
    piece = access.node.uploads.take(access.capability, args.upload)
    try:
        piece.add(args.text)
    except BaseException:
        piece.file.close()
        raise
    return {"upload": access.node.uploads.hand_back(piece)}


@operation("import", "create", "update", changes=True, unscrubbed=("text",))
async def import_(access: Access, args: Import) -> Json:
    """The records and links of a file, all or none."""
    from xm.store.exchange import importer  # only here: it would slow the daemon's start

    source = access.node.uploads.take(access.capability, args.upload)

    def fingerprint() -> str:
        digest = sha256(f"{args.format}\0{args.type}\0".encode() if args.format or args.type else b"")
        source.file.seek(0)
        while text := source.file.read(2**20):
            digest.update(text.encode())
        return digest.hexdigest()

    def run(editor: Transaction) -> Json:
        source.file.seek(0)
        format = (
            formats.named(args.format)
            if args.format
            else formats.recognised(
                args.filename, source.file.read(formats.HEAD_CHARACTERS), typed=args.type is not None
            )
        )
        secret = hmac.digest(key, f"xm import 1\0{space.id}".encode(), "sha256")
        return importer.Import(
            source.file,
            format,
            args.type,
            access.scrub,
            access.report_progress,
            secret,
            access.capability.is_root,
        ).run(editor)

    with source.file:
        source.add(args.text)
        access.pin(space := access.space(create=True))
        key = bytes.fromhex(access.node.registry.setting("keys")["keyring"])
        return await write(access, args, run, args.idempotency_key and await access.in_thread(fingerprint))


@operation("export", "read")
async def export(access: Access, args: File) -> Json:
    """One snapshot of all that the caller may see, as a file that `download` then hands over."""
    from xm.store.exchange.exporter import Export  # only here: it would slow the daemon's start

    format = formats.named(args.format) if args.format else formats.by_extension(args.filename) or "jsonl"
    access.pin(space := access.space())

    def run(snapshot: Snapshot) -> Json:
        snapshot.check, scope = trio.from_thread.check_cancelled, access.grant.scope
        started = reversed(sessions.started(snapshot.db))
        shown = [each for each in started if scope.whole or access.answers_for(each["capability"])]
        return Export(
            cast(IO[bytes], spool), format, args.type, access.notices.append, access.report_progress
        ).run(View(snapshot, scope), shown)

    with access.node.uploads.spool(access.capability, space.id) as spool:
        result = await access.consult(run)
    return result | {"bytes": spool.size, "download": spool.id}


@operation("download")
async def download(access: Access, args: NextPiece) -> Json:
    """The next piece, in base64, of a large result that the caller asked for."""
    piece, last = access.node.uploads.next_piece(access.capability, args.download)
    return {"data": b64encode(piece).decode(), "last": last}
