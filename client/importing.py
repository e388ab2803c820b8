"""Deciding what a path holds: notes and chats are parsed here, and any other file by the node."""

import os
from typing import Any

from xm.chats.recognition import is_chat_export, is_zip
from xm.errors import InvalidInput
from xm.transfer import Channel, Json, import_file
from xm.vault.walk import MARKDOWN, PLAIN

NOTE_FORMATS = ("markdown", "md", "text")
_CHAT_FORMATS = ("chatgpt", "claude")
_HEAD_BYTES = 65_536


def is_notes(path: str, format: str | None) -> bool:
    """Also for a path that is not there, since it may be a folder whose notes are stored."""
    if format is not None:
        return format.lower() in NOTE_FORMATS
    return path != "-" and (
        os.path.isdir(path) or not os.path.exists(path) or path.lower().endswith(MARKDOWN)
    )


def import_path(
    channel: Channel, path: str, *, format: str | None = None, yes: bool = False, **options: Any
) -> Json:
    if is_notes(path, format):
        return _import_notes(channel, path, yes, options)
    if _is_chats(path, format):
        from xm.chats.importing import import_chats

        refuse_options(options, "a chat export")
        return import_chats(channel, path, dry_run=options.get("dry_run"))
    try:
        return import_file(channel.call, path, format=format, **options)
    except InvalidInput as error:
        is_meant_as_text = path.lower().endswith(PLAIN) or options.get("type") == "note"
        if not (error.details.get("prose") and is_meant_as_text and os.path.isfile(path)):
            raise
    if options.get("type") not in (None, "note"):
        channel.notice(f"{path} is not clearly a table, so it is one record; for a table, add --format csv")
    return _import_notes(channel, path, yes, options)


def refuse_options(options: Json, what: str) -> None:
    """Conversation is stored as it was said, so only a dry run applies to it."""
    if unfit := [name for name, value in options.items() if value and name != "dry_run"]:
        raise InvalidInput(f"--{unfit[0].replace('_', '-')} does not apply to {what}")


def _import_notes(channel: Channel, path: str, yes: bool, options: Json) -> Json:
    from xm.vault.importing import import_notes

    if path == "-":
        raise InvalidInput("a note is imported from a file; 'xm remember -' stores standard input")
    return import_notes(channel, path, yes=yes, **options)


def _is_chats(path: str, format: str | None) -> bool:
    is_named = format is not None and format.lower() in _CHAT_FORMATS
    if not os.path.isfile(path):
        if is_named:
            raise InvalidInput(f"a chat export is read from a file, and {path} is none")
        return False
    if format is not None:
        return is_named
    try:
        with open(path, "rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError:
        return False  # reading it for the import will say why
    if is_zip(head) and path.lower().endswith((".xlsx", ".ods")):
        raise InvalidInput(f"{path} is a spreadsheet; save it as CSV in UTF-8")
    return is_zip(head) or is_chat_export(head.decode(errors="replace"))
