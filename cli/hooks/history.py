"""The past transcripts of Claude Code and Codex, captured as if the hooks had been there."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from xm.api import Json
from xm.checkouts import repository_at
from xm.cli.command import Invocation
from xm.cli.hooks.capturing import send_turns
from xm.cli.hooks.transcripts import open_transcript, turns_in
from xm.errors import InvalidInput
from xm.transfer import progress_bar

_SUFFIXES = (".jsonl", ".jsonl.zst")
# Summaries and snapshots stand before the first row that says where the agent worked.
_ROWS_LOOKED_AT, _LONGEST_ROW = 200, 2**22
# Where transcripts lie in a project's folder, in the folder of all projects, and in Codex's folders.
_USUAL_PLACES = ("*.jsonl", "*/*.jsonl", "projects/*/*.jsonl", "*/*/*/rollout-*", "sessions/*/*/*/rollout-*")


class Origin(NamedTuple):
    client: str
    folder: str
    session: str | None
    branch: str | None = None
    is_sub_agent: bool = False


def origin_of(path: Path) -> Origin | None:
    """None if the file is no transcript."""
    aside = None
    with suppress(OSError), open_transcript(os.fspath(path)) as file:
        for line in islice(iter(lambda: file.readline(_LONGEST_ROW), b""), _ROWS_LOOKED_AT):
            with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                row = json.loads(line.decode("utf-8-sig", "replace"))
                if row["type"] == "session_meta":
                    about = row["payload"]
                    is_sub_agent = isinstance(source := about.get("source"), dict) and "subagent" in source
                    branch = (about.get("git") or {}).get("branch")
                    return Origin("codex", about["cwd"].strip(), about.get("id"), branch, is_sub_agent)
                if row["type"] in ("user", "assistant") and "content" in row["message"] and "uuid" in row:
                    found = Origin("claude-code", row.get("cwd", "").strip(), row.get("sessionId", path.stem))
                    if not row.get("isSidechain"):
                        return found
                    # The user's own conversation may follow a sub-agent's in one file.
                    aside = found._replace(is_sub_agent=True)
    return aside


def holds_transcripts(path: Path) -> bool:
    """A folder with notes at its top is one of notes, whatever else lies in it."""
    if not path.is_dir():
        return path.name.endswith(_SUFFIXES) and path.is_file() and origin_of(path) is not None
    if any(each.name not in ("CLAUDE.md", "AGENTS.md") for each in path.glob("*.md")):
        return False
    return any(origin_of(each) for place in _USUAL_PLACES for each in islice(path.glob(place), 5))


def transcripts_in(*paths: Path) -> list[Path]:
    def below(path: Path) -> Iterator[Path]:
        found = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
        return (each for each in found if each.name.endswith(_SUFFIXES) and each.is_file())

    return sorted(each for path in paths for each in ([path] if path.is_file() else below(path)))


def import_history(cli: Invocation, files: list[Path], *, dry_run: bool = False) -> Json:
    """Each transcript goes to the project of the folder in which it was started, unless a space is named."""
    if cli.is_remote:
        raise InvalidInput("past transcripts are captured on this node only; leave out --remote")
    os.environ.pop("XM_PROJECT", None)  # it names the project of this shell, not that of a past one
    result = Counter(transcripts=0, imported=0, created=0)
    unread, gone = list[Path](), set[str]()
    for done, path in enumerate(files):
        cli.progress(progress_bar(done / len(files), f"{result['created']:,} new exchanges"))
        if (origin := origin_of(path)) and origin.is_sub_agent:
            continue
        found = Counter[str]()
        try:
            if origin:
                _capture(cli, path, origin, found, dry_run=dry_run)
        except (OSError, InvalidInput) as error:
            cli.notice(f"{path} was not read to its end: {getattr(error, 'strerror', None) or error}")
        else:
            unread += [] if found["imported"] else [path]
        if origin and found["imported"]:
            gone |= set() if os.path.isdir(origin.folder or os.sep) else {origin.folder}
            result.update(found, transcripts=1)
    if unread:
        cli.notice(f"{len(unread):,} files hold no exchange that xm can read, such as {unread[0]}")
    if gone and not cli.space:
        cli.notice(
            f"{len(gone):,} folders are gone, such as {min(gone)}; unless a repository is still above one, "
            "its conversations are in 'default.conversations'"
        )
    unchanged = result["imported"] - result["created"]
    return {
        "format": "transcripts",
        **result,
        "unchanged": unchanged,
        **({"dry_run": True} if dry_run else {}),
    }


def _capture(cli: Invocation, path: Path, origin: Origin, counts: Counter[str], *, dry_run: bool) -> None:
    # A path from another system must not be read as one below the working directory.
    cli.folder = folder = origin.folder if os.path.isabs(origin.folder) else os.sep
    turns, repository = turns_in(os.fspath(path), origin.client, 0), repository_at(folder)
    with cli.client() as client:
        sent = send_turns(
            client, origin.client, turns, folder, repository, origin.session, origin.branch, dry_run=dry_run
        )
        for result, _ in sent:
            counts.update(imported=len(result["ids"]), created=result["added"])
