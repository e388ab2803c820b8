"""A conversation of Claude's export: a list of messages, which in newer exports name their parents."""

import re

from xm.chats.messages import branch, newest_leaf, time_of
from xm.transfer import Json

_ROLES = {"human": "user", "user": "user", "assistant": "assistant"}
_ROOT = "00000000-0000-4000-8000-000000000000"
# What stands for a tool's use in the flat text, and reasoning in exports that have only that text.
_NOT_SAID = re.compile(
    r"(?:```\n)?This block is not supported on your current device yet\.(?:\n```)?\n*"
    r"|<antThinking>[^<]*</antThinking>\n*"
)
# A long text that the user pastes becomes an attachment.
_PASTED = re.compile(r"(paste(-\d+)?\.txt)?")
_ALL_PRIVATE = re.compile(r"<\s{0,3}private.*private\s{0,3}>", re.IGNORECASE | re.DOTALL)


def read(conversation: Json) -> Json:
    listed = {each.get("uuid") or str(n): each for n, each in enumerate(conversation["chat_messages"])}
    kept = _kept(listed, conversation.get("current_leaf_message_uuid"))
    return {
        "client": "claude",
        "id": conversation.get("uuid"),
        "title": conversation.get("name") or conversation.get("title"),
        "at": time_of(conversation.get("created_at")),
        "messages": [_message(id_, listed[id_]) for id_ in kept if _role(listed[id_])],
        "unknown": sum(not _role(listed[id_]) for id_ in kept),
    }


def _role(message: Json) -> str | None:
    return _ROLES.get(str(message.get("sender")).strip().lower())


def _kept(listed: dict[str, Json], leaf: str | None) -> list[str]:
    if not any(each.get("parent_message_uuid") in listed for each in listed.values()):
        return list(listed)
    parents, previous = dict[str, str | None](), None
    for id_, message in listed.items():
        # A message whose parent is not in the export goes on from the one before it.
        parent = message.get("parent_message_uuid", "")
        parents[id_] = parent if parent in listed else None if parent in (_ROOT, None) else previous
        previous = id_
    if leaf not in listed:
        leaf = newest_leaf(parents, lambda id_: time_of(listed[id_].get("created_at")))
    return branch(leaf, parents.get)


def _message(id_: str, message: Json) -> Json:
    blocks = message.get("content")
    blocks = blocks if isinstance(blocks, list) else []
    texts = [each.get("text") for each in blocks if each.get("type") in ("text", "voice_note")]
    # The flat text has the reasoning folded in, so it serves only where the blocks have nothing else.
    if not any(texts) and all(each.get("type") == "text" for each in blocks):
        texts = [message.get("text")]
    attached = [*(message.get("attachments") or ()), *(message.get("files") or ())]
    pasted = [each for each in attached if _PASTED.fullmatch(each.get("file_name") or "")]
    if not _ALL_PRIVATE.fullmatch("".join(filter(None, texts)).strip()):
        texts += [each.get("extracted_content") for each in pasted]
    return {
        "key": id_,
        "role": _role(message),
        "content": _NOT_SAID.sub("", "\n\n".join(filter(None, texts))),
        "files": [each.get("file_name") for each in attached if each not in pasted],
        "at": time_of(message.get("created_at")),
    }
