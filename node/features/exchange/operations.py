"""Data in and out."""

from base64 import b64encode
from hashlib import sha256
from typing import IO, cast

from xm.node.core.access import Access
from xm.node.core.common import warn_of_secrets, write
from xm.node.core.table import ANY_HOLDER, operation
from xm.node.features.exchange.files import Files
from xm.store.exchange import formats
from xm.store.journal.entity import encode
from xm.store.write.editor import Editor
from xm.types.common import NoArguments
from xm.types.exchange import (
    Download,
    Downloaded,
    ExportedSpace,
    File,
    Imported,
    ImportedNotes,
    ImportFile,
    ImportNotes,
    NextPiece,
    Piece,
    Uploading,
)


@operation("import.upload", "create", "update", unscrubbed=("text",))
async def upload(access: Access, args: Piece, files: Files) -> Uploading:
    """One piece of a large import. The next piece, or `import`, names the id that this returns."""
    access.open_space(create=True)
    if args["upload"] is None:
        await warn_of_secrets(access, args["text"])
    return {"upload": files.add_piece(args["upload"], args["text"])}


@operation("import", "create", "update", changes=True, unscrubbed=("text",))
async def import_(access: Access, args: ImportFile, files: Files) -> Imported:
    """The records and links of a file, all or none."""
    from xm.store.exchange import importer, recognition  # only here: they would slow the daemon's start

    def fingerprint() -> str:
        digest = sha256(
            f"{args['format']}\0{args['type']}\0".encode() if args["format"] or args["type"] else b""
        )
        file.seek(0)
        while text := file.read(2**20):
            digest.update(text.encode())
        return digest.hexdigest()

    def run(editor: Editor) -> Imported:
        file.seek(0)
        if args["format"]:
            format = formats.named(args["format"])
        else:
            head = file.read(recognition.HEAD_CHARACTERS)
            format = recognition.recognised(args["filename"], head, args["type"], access.notices.append)
        job = importer.Import(
            file,
            format,
            args["type"],
            access.scrub,
            access.report_progress,
            files.id_secret(),
            args["leave_out"] or (),
        )
        return importer.import_file(editor, job)

    with files.received(args["upload"], args["text"]) as file:
        access.open_space(create=True)
        return await write(access, args, run, args["idempotency_key"] and await access.in_thread(fingerprint))


@operation("import.notes", "create", "update", changes=True, unscrubbed=("text",))
async def import_notes(access: Access, args: ImportNotes, files: Files) -> ImportedNotes:
    """What has changed in a folder of notes, as the client parsed it."""
    from xm.store.exchange.folders.following import follow_folder  # only here: it would slow the start
    from xm.store.exchange.importer import Import

    with files.received(args["upload"], args["text"]) as file:
        access.open_space(create=True)
        job = Import(file, "markdown", args["type"], access.scrub, access.report_progress, files.id_secret())
        # A repeat sends less, since the first has changed what is known.
        return await write(access, args, lambda editor: follow_folder(editor, job, args["folder"]), "notes")


@operation("import.files", "read")
async def imported_files(access: Access, args: NoArguments, files: Files) -> Download:
    """The digest and record id of each file that the caller has imported, by folder and path, as JSON."""
    from xm.store.exchange.folders.state import listing

    access.open_space()
    with files.download() as spool:
        await access.read(lambda view: spool.write(encode(listing(view, access.caller_node_id)).encode()))
    return {"download": spool.id, "bytes": spool.size}


@operation("export", "read")
async def export(access: Access, args: File, files: Files) -> ExportedSpace:
    """One snapshot of all that the caller may see, as a file that `download` then hands over."""
    from xm.store.exchange.exporter import Export  # only here: it would slow the daemon's start

    format = (
        formats.named(args["format"]) if args["format"] else formats.by_extension(args["filename"]) or "jsonl"
    )
    access.open_space()
    with files.download() as spool:
        job = Export(
            cast(IO[bytes], spool), format, args["type"], access.notices.append, access.report_progress
        )
        sessions = await access.sessions()
        result = await access.read(lambda view: job.run(view, sessions[::-1]))
    return cast(ExportedSpace, result | {"bytes": spool.size, "download": spool.id})


@operation("download", ANY_HOLDER)
async def download(access: Access, args: NextPiece, files: Files) -> Downloaded:
    """The next piece, in base64, of a large result that the caller asked for."""
    piece, last = files.next_piece(args["download"])
    return {"data": b64encode(piece).decode(), "last": last}
