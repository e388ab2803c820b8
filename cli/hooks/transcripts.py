"""The exchanges in a transcript of Claude Code or Codex.

Only what the person typed and the agent wrote is read. Tool output and the context that hooks add stand in
rows or blocks of other kinds.
"""

import errno
import io
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from xm.api import Json

_TIME = re.compile(r"\d{4}-[01]\d-[0-3]\dT[\d:.]{5,18}(?:Z|[+-]\d\d:\d\d)?")
_EDIT_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
# How the rows start that Claude Code writes in the user's name.
_NOT_TYPED = re.compile(
    r"\s*(?:<(?:local-command-|bash-|task-notification|teammate-message)|\[Request interrupted)"
)
_COMMAND = re.compile(
    r"<command-name>([^<]*)</command-name>(?:.*?<command-args>(.*)</command-args>)?", re.DOTALL
)


class Turn:
    """`start` is the position in the transcript from which it can be read again."""

    def __init__(self, key: str | None, at: str | None, branch: str | None = None, start: int = 0) -> None:
        self.key, self.branch, self.start = key, branch, start
        self.at = at if isinstance(at, str) and _TIME.fullmatch(at) else None
        self.needs_answer = False
        self.prompts: list[str] = []
        self.answers: list[str] = []
        self.files: list[str] = []
        self.recalled: list[str] = []
        # The file of each edit that has no result yet, by the id of its call.
        self.editing: dict[str, str] = {}


def is_typed(prompt: str) -> bool:
    return not _NOT_TYPED.match(prompt)


def _texts(content: Any) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [block["text"] for block in content if block.get("type") in ("text", "Text")]


def _claude_row(row: Json, turn: Turn | None) -> Turn | None:
    """The turn that the row starts, if it starts one."""
    if any(map(row.get, ("isSidechain", "isMeta", "isCompactSummary", "isApiErrorMessage"))):
        return None
    if row["type"] == "attachment" and turn and row["attachment"].get("commandMode") == "prompt":
        turn.prompts += filter(is_typed, _texts(row["attachment"]["prompt"]))  # typed during the turn
    if row["type"] not in ("user", "assistant"):
        return None
    content = row["message"]["content"]
    blocks = {} if isinstance(content, str) else {block.get("type"): None for block in content}
    if row["type"] == "user" and "tool_result" not in blocks:
        return _claude_prompt(row, "\n".join(_texts(content)))
    if turn and row["type"] == "assistant" and row["message"].get("model") != "<synthetic>":
        turn.answers += _texts(content)
    for block in content if turn and blocks else ():
        assert turn is not None
        if block["type"] == "tool_use" and block["name"] in _EDIT_TOOLS:
            given = block["input"]
            turn.editing[block.get("id")] = given.get("file_path") or given["notebook_path"]
        elif block["type"] == "tool_result" and block.get("is_error"):
            turn.editing.pop(block.get("tool_use_id"), None)
    return None


def _claude_prompt(row: Json, text: str) -> Turn | None:
    if not is_typed(text) or row.get("promptSource") == "system":
        return None
    if command := text.startswith("<command-") and _COMMAND.search(text):
        text = " ".join(filter(None, command.groups()))
    # A fork gives the rows that it copies new ids of every kind but this.
    turn = Turn(row.get("uuid"), row.get("timestamp"), row.get("gitBranch"))
    turn.prompts.append(text)
    # The model never sees some commands, such as /compact. Only newer transcripts mark those that it does.
    turn.needs_answer = bool(command) and "turnPromptId" not in row
    return turn


def _codex_row(row: Json, turn: Turn | None) -> Turn | None:
    event = row["payload"]
    if row["type"] != "event_msg":
        return None
    if event.get("type") != "item_completed":
        return _older_codex_event(event, row.get("timestamp"), turn)
    item, started = event["item"], None
    if item["type"] == "UserMessage":
        if turn is None or turn.key != event["turn_id"]:
            turn = started = Turn(event["turn_id"], row.get("timestamp"))
        turn.prompts += _texts(item["content"])
    elif turn and item["type"] == "AgentMessage":
        turn.answers += _texts(item["content"])
    elif turn and item["type"] == "FileChange" and item.get("status") == "completed":
        turn.files += item["changes"]
    return started


def _older_codex_event(event: Json, at: str | None, turn: Turn | None) -> Turn | None:
    """A transcript has either these events or completed items, never both."""
    if event["type"] == "user_message" and event.get("kind") in (None, "plain"):
        turn = Turn(None, at)
        turn.prompts += _texts(event["message"])
        return turn
    if turn and event["type"] == "agent_message":
        turn.answers += _texts(event["message"])
    elif turn and event["type"] == "patch_apply_end" and event.get("success"):
        turn.files += event["changes"]
    return None


READERS: dict[str, Callable[[Json, Turn | None], Turn | None]] = {
    "claude-code": _claude_row,
    "codex": _codex_row,
}


@contextmanager
def open_transcript(path: str) -> Iterator[IO[bytes]]:
    """Codex compresses its older ones."""
    with open(path, "rb") as file:
        if not path.endswith(".zst"):
            yield file
            return
        import zstandard  # only here: a hook reads a transcript that is still being written

        try:
            yield io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True))
        except zstandard.ZstdError:
            raise OSError(errno.EIO, "the file is damaged") from None


def _if_said(turn: Turn | None) -> list[Turn]:
    return [turn] if turn and (turn.answers or not turn.needs_answer) else []


def turns_in(path: str, client: str, start: int) -> Iterator[Turn]:
    """Rows of an unknown form are passed over: the formats are not documented, and they grow."""
    read, turn = READERS[client], None
    with open_transcript(path) as file:
        position = start and file.seek(start)
        for line in file:
            started = None
            with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                started = read(json.loads(line.decode("utf-8-sig", "replace")), turn)
            if started:
                yield from _if_said(turn)
                turn, started.start = started, position
            position += len(line)
    yield from _if_said(turn)
