import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Command, Invocation
from xm.errors import Denied, InvalidInput, XmError

_OUTCOMES = ("created", "updated", "renamed", "deleted", "unchanged", "skipped")
_TRANSCRIPTS = ("claude-code", "codex")
_FILES_NAMED = 10
_RETRY_SECONDS = 10


def _imported(result: Json) -> str:
    counts = ", ".join(f"{result[name]:,} {name}" for name in _OUTCOMES if result.get(name))
    what = {"markdown": "notes", "transcripts": "exchanges"}.get(result["format"], "records")
    if "conversations" in result:
        what = f"messages of {output.count(result['conversations'], 'conversation')}"
    line = f"Imported {result['imported']:,} {what}" + (f": {counts}" if counts else "")
    if result.get("links"):
        line += f"; {output.count(result['links'], 'link')}" + (
            f": {result['linked']:,} new" if "linked" in result else ""
        )
    if result.get("unlinked"):
        line += f"; {output.count(result['unlinked'], 'link')} removed"
    lines = [line, *_skipped(result.get("skipped_files", ()))]
    if result.get("space") and not result.get("dry_run"):
        lines.append(
            f"They are captured conversation, which no share link shows unasked. "
            f"Search them with 'xm --space {result['space']} search TEXT'."
        )
    return output.joined(*lines)


def _skipped(files: list[Json]) -> list[str]:
    by_reason = defaultdict[str, list[str]](list)
    for each in files:
        by_reason[each["reason"]].append(each["file"])
    return [
        f"Skipped {', '.join(names[:_FILES_NAMED])}"
        + (f" and {len(names) - _FILES_NAMED:,} more" if names[_FILES_NAMED:] else "")
        + f": {reason}"
        for reason, names in by_reason.items()
    ]


def _watch(cli: Invocation, path: str, arguments: Json, first: Json) -> None:
    """Each round that changes something is shown. A failure is told once, and tried again."""
    from xm.vault.watching import changes

    client, skipped, failure, retry_at = cli.client(), first["skipped_files"], None, 0.0
    for has_changed in changes(path):
        if not (has_changed or (failure and time.monotonic() > retry_at)):
            continue
        try:
            result = client.import_file(path, **arguments)
        except Denied:
            raise
        except XmError as error:
            if error.message != failure:
                click.echo(f"Note: {output.plain(error.message)}", err=True)
            failure, retry_at = error.message, time.monotonic() + _RETRY_SECONDS
            continue
        told = {(each["file"], each["reason"]) for each in skipped}
        news = [each for each in result["skipped_files"] if (each["file"], each["reason"]) not in told]
        failure, skipped = None, result["skipped_files"]
        if news or any(map(result.get, (*_OUTCOMES[:4], "linked", "unlinked"))):
            cli.show(result | {"skipped_files": news}, _imported)


@click.command("import", cls=Command)
@click.argument("file")
@click.option(
    "--format",
    metavar="F",
    help="markdown, chatgpt, claude, claude-code, codex, jsonl, json, csv, tsv, turtle, ntriples, nquads, "
    "trig, jsonld, mcp-memory or mem0 (detected).",
)
@click.option("--type", "-t", metavar="TYPE", help="The type of notes, rows or objects that name none.")
@click.option("--leave-out", multiple=True, metavar="NAME", help="A column or property not to import.")
@click.option("--watch", is_flag=True, help="Go on following a folder or note, until stopped.")
@click.option("--yes", "-y", is_flag=True, help="Delete the notes of a folder that is gone or empty.")
@options.memory_type
@options.writing
def import_(cli: Invocation, file: str, watch: bool, yes: bool, **arguments: Any) -> None:
    """Import notes, a chat export, transcripts or a file of records.

    Importing a folder again makes the space match it.

    xm import ~/vault --watch
    xm import chatgpt-export.zip
    xm import people.csv --type Person
    echo '{"type": "note", "properties": {"content": "Hello"}}' | xm import -
    """
    # Only here: they would slow 'xm --help' down.
    from xm.cli.hooks import history
    from xm.importing import is_notes, refuse_options
    from xm.vault.walk import is_note

    arguments["leave_out"] = arguments["leave_out"] or None
    format = arguments["format"]
    if format in _TRANSCRIPTS or (format is None and history.holds_transcripts(Path(file))):
        refuse_options(arguments | {"format": None, "watch": watch}, "transcripts")
        if not (files := history.transcripts_in(Path(file))):
            raise InvalidInput(f"{file} holds no transcripts")
        cli.show(history.import_history(cli, files, dry_run=arguments["dry_run"]), _imported)
        return
    if watch:
        if not (is_notes(file, format) or (format is None and is_note(file))):
            raise InvalidInput("--watch follows a folder or a note")
        if arguments["dry_run"] or arguments["idempotency_key"] or arguments["at"]:
            raise InvalidInput("--watch does not go with --dry-run, --idempotency-key or --at")
        arguments["format"] = "markdown"
    result = cli.client().import_file(file, yes=yes, **arguments)
    cli.show(result, _imported)
    if watch:
        with suppress(KeyboardInterrupt):
            _watch(cli, file, arguments, result)
