"""Sending an export's conversations to the node, which masks their secrets before it stores them."""

import json
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256

from xm.chats import chatgpt, claude
from xm.chats.archive import conversations
from xm.errors import InvalidInput
from xm.transfer import Channel, Json

# The end is cut off, since a `<private>` may have been opened before it.
MAX_MESSAGE_CHARACTERS = 400_000

# In bytes of JSON. A chat goes whole if it can, since a secret is known by what stands elsewhere in it.
_A_REQUEST, _A_PART, _A_MESSAGE = 500_000, 10_000_000, 500
# How much of the time the first reading takes.
_CHECKING = 0.1


def import_chats(channel: Channel, path: str, *, dry_run: bool | None = None) -> Json:
    """The export is read twice, so that nothing is stored of a damaged one."""
    counts, clients = Counter[str](), dict[str, None]()
    for chat, share in _chats(path, counts):
        channel.show_share(share * _CHECKING, "checking the export")
        clients[chat["client"]] = None
        counts.update(conversations=1, messages=len(chat["messages"]))
    if counts["unreadable"] and not clients:
        raise InvalidInput(f"{path} holds no conversations in the form of ChatGPT's or Claude's export")
    waiting, size, added, space = list[Json](), 0, 0, None

    def send() -> None:
        nonlocal size, added, space
        result = channel.call("capture.chats", chats=waiting, dry_run=dry_run or None)
        size, added, space = 0, added + result["added"], result["space"]
        counts["private"] += result["private"]
        waiting.clear()

    for chat, share in _chats(path, Counter()):
        for part, weight in _parts(chat):
            if waiting and size + weight > _A_REQUEST:
                send()
            waiting.append(part)
            size += weight
        channel.show_share(_CHECKING + share * (1 - _CHECKING), f"{added:,} new messages")
    if waiting:
        send()
    for name, what in (
        ("unreadable", "conversations have a form that xm cannot read, and were left out"),
        ("unknown", "messages are of a kind that xm does not know, and were left out"),
        ("cut", f"messages were cut at {MAX_MESSAGE_CHARACTERS:,} characters"),
        ("private", "messages were left out as <private>"),
    ):
        if counts[name]:
            channel.notice(f"{counts[name]:,} {what}")
    return {
        "format": next(iter(clients), "chatgpt"),
        "space": space,
        "conversations": counts["conversations"],
        "imported": counts["messages"],
        "created": added,
        "unchanged": max(0, counts["messages"] - added - counts["private"]),
        "skipped": counts["private"],
        **({"dry_run": True} if dry_run else {}),
    }


def _chats(path: str, counts: Counter[str]) -> Iterator[tuple[Json, float]]:
    for conversation, share in conversations(path):
        try:
            chat = (chatgpt if "mapping" in conversation else claude).read(conversation)
            yield _tidied(chat, counts), share
        except (AttributeError, LookupError, TypeError):
            counts["unreadable"] += 1


def _valid(text: object, most: int) -> str:
    """Half of a surrogate pair stands in an export where a reply was cut in the middle of an emoji."""
    return str(text or "")[:most].encode(errors="replace").decode().strip()


def _tidied(chat: Json, counts: Counter[str]) -> Json:
    """A message without a time has that of the one before it."""
    at, messages = chat["at"] or next((each["at"] for each in chat["messages"] if each["at"]), None), []
    counts["unknown"] += chat["unknown"]
    for message in chat["messages"]:
        at = message["at"] or at
        counts["cut"] += len(message["content"]) > MAX_MESSAGE_CHARACTERS
        content = _valid(message["content"], MAX_MESSAGE_CHARACTERS)
        files = [_valid(name, 1_000) for name in message["files"] if name][:100]
        if content or files:
            key = _valid(message["key"], 1_000)
            messages.append(
                {"key": key, "role": message["role"], "content": content, "files": files, "at": at}
            )
    start = ascii([chat["at"], messages[:1]]).encode()
    id_ = _valid(chat["id"], 200) or sha256(start).hexdigest()[:32]
    return {"client": chat["client"], "id": id_, "title": _valid(chat["title"], 1_000), "messages": messages}


def _parts(chat: Json) -> Iterator[tuple[Json, int]]:
    """Each part with its size. A later one has no title, and repeats the prompt that its first answer has."""
    part, size, prompt = list[Json](), 0, None
    for message in chat["messages"]:
        if size + (weight := _weight(message)) > _A_PART and part:
            yield chat | {"messages": part}, size
            chat, part = chat | {"title": None}, [prompt] if prompt and message["role"] != "user" else []
            size = sum(map(_weight, part))
        prompt = message if message["role"] == "user" else prompt
        part.append(message)
        size += weight
    if part:
        yield chat | {"messages": part}, size


def _weight(message: Json) -> int:
    return max(len(json.dumps(message)), _A_MESSAGE)
