"""Sending the exchanges that have ended to the node, which masks their secrets before it stores them."""

import os
import re
from collections.abc import Iterator

from xm.api import Client, Json
from xm.checkouts import Repository, repository_at
from xm.cli.hooks.progress import Progress
from xm.cli.hooks.transcripts import READERS, Turn, turns_in
from xm.errors import XmError

# Of a prompt, and of an answer. The end is cut off, since a `<private>` may have been opened before it.
_MOST_CHARACTERS = 500_000
_EXCHANGES_A_REQUEST, _CHARACTERS_A_REQUEST = 100, 200_000
_MOST_FILES = 1_000

# What xm or a client has put into a prompt: context, and files that the prompt names.
_ADDED = re.compile(
    r"<(xm-memory|hook_context|system-reminder|ide_selection|ide_opened_file)>.*?(?:</\1>|\Z)"
    r"|--- Content from referenced files ---.*",
    re.DOTALL,
)
_RECALLED_LINE = re.compile(
    r"^- \[[0-9a-f]{8}\] \d{4}-\d\d-\d\d (?:project|user|conversation|space)\b.*\n?", re.MULTILINE
)


def own_words(text: str) -> str:
    text = _RECALLED_LINE.sub("", _ADDED.sub("", text[:_MOST_CHARACTERS]))
    return text.encode(errors="replace").decode().strip()


def capture(client: Client, name: str, event: Json, folder: str, progress: Progress) -> None:
    repository, path = repository_at(folder), event.get("transcript_path")
    turns = _from_transcript(name, event, progress) if name in READERS else _from_event(event, progress)
    session, branch = event.get("session_id"), repository.branch if repository else None
    for result, last in send_turns(client, name, turns, folder, repository, session, branch):
        # The last turn is read again next time, since it may go on.
        progress.note(seen=result["ids"], ended=True, position=(path, last.start) if last.start else None)


def send_turns(
    client: Client,
    name: str,
    turns: Iterator[Turn],
    folder: str,
    repository: Repository | None,
    session: str | None,
    branch: str | None,
    *,
    dry_run: bool = False,
) -> Iterator[tuple[Json, Turn]]:
    """Yields the result of each request, with the last turn in it."""
    waiting, size = list[Json](), 0
    root = repository.root if repository else os.path.realpath(folder)

    def send(last: Turn) -> tuple[Json, Turn]:
        result = client.call("capture", exchanges=waiting, dry_run=dry_run or None)
        waiting.clear()
        return result, last

    def shown(file: str) -> str:
        whole = os.path.realpath(os.path.join(folder, file))
        return own_words(whole.removeprefix(f"{root}/"))[:1_000]

    turn = None
    for turn in turns:
        prompt, answer = (own_words("\n\n".join(texts)) for texts in (turn.prompts, turn.answers))
        waiting.append(
            {
                "key": turn.key or _digest(session, turn.at, prompt, "" if turn.at else answer),
                "prompt": prompt,
                "answer": answer,
                "files": list(map(shown, dict.fromkeys([*turn.files, *turn.editing.values()])))[:_MOST_FILES],
                "branch": turn.branch or branch,
                "at": turn.at,
                "session": session,
                "client": name,
                **({"recalled": turn.recalled} if turn.recalled else {}),
            }
        )
        size += len(prompt) + len(answer)
        if len(waiting) == _EXCHANGES_A_REQUEST or size > _CHARACTERS_A_REQUEST:
            yield send(turn)
            size = 0
    if turn and waiting:
        yield send(turn)


def _digest(*parts: object) -> str:
    from hashlib import sha256  # only here: most turns have an id

    return sha256(ascii(parts).encode()).hexdigest()


def _from_transcript(name: str, event: Json, progress: Progress) -> Iterator[Turn]:
    path, answer = event.get("transcript_path"), event.get("last_assistant_message")
    if not path or (event.get("hook_event_name") == "SessionEnd" and not os.path.exists(path)):
        return  # the client was told to keep no transcript, or nothing was said
    start, last = progress.position[1] if progress.position[0] == path else 0, None
    # From the top, if the file was written anew and has no turn at the known position.
    for position in dict.fromkeys((start, 0)):
        for turn in turns_in(path, name, position):
            if last is None and position and turn.start != position:
                break
            yield from filter(None, [last])
            last = turn
        if last:
            break
    if last is None and answer:
        raise XmError("its transcript has a form that this version of xm cannot read")
    if last and answer and "".join(answer.split()) not in "".join("".join(last.answers).split()):
        last.answers.append(answer)  # it is not on disk yet
    if last:
        last.recalled = progress.recalled
    yield from filter(None, [last])


def _from_event(event: Json, progress: Progress) -> Iterator[Turn]:
    """Gemini CLI, and the plugin for OpenCode, send the whole exchange."""
    turn = Turn(event.get("turn_id"), None)
    turn.prompts.append(event["prompt"])
    turn.answers.append(event.get("prompt_response") or "")
    turn.files = [*progress.edited, *event.get("edited_files", ())]
    turn.recalled = progress.recalled
    yield turn
