"""A conversation of ChatGPT's export: a tree of messages, of which `current_node` ends the branch shown."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from xm.chats.messages import branch, newest_leaf, time_of
from xm.transfer import Json

_SAID = ("text", "multimodal_text", "code")
# Reasoning, custom instructions, and what tools returned.
_NOT_SAID = re.compile("thoughts|reasoning_recap|.*_context|tether_.*|sonic_.*|.*_output|system_error")
# Citations and widgets stand between private-use characters. Older citations have brackets.
_WIDGET = re.compile("\ue200([^\ue200\ue201]*)\ue201|[\ue203-\ue206]|【[\\d:]+†[^】]{0,200}】")


def read(conversation: Json) -> Json:
    nodes = {id_: node for id_, node in conversation["mapping"].items() if isinstance(node, dict)}
    parents = {
        id_: node.get("parent") if node.get("parent") in nodes else None for id_, node in nodes.items()
    }
    leaf = conversation.get("current_node")
    if leaf not in nodes:
        leaf = newest_leaf(parents, lambda id_: time_of((nodes[id_].get("message") or {}).get("create_time")))
    kept = ((id_, nodes[id_].get("message")) for id_ in branch(leaf, parents.get))
    shown = {id_: message for id_, message in kept if message and _was_shown(message)}
    return {
        "client": "chatgpt",
        "id": conversation.get("conversation_id") or conversation.get("id"),
        "title": conversation.get("title"),
        "at": time_of(conversation.get("create_time")),
        "messages": [_message(id_, message) for id_, message in shown.items() if _kind(message) in _SAID],
        "unknown": sum(_kind(message) not in _SAID for message in shown.values()),
    }


def _kind(message: Json) -> str:
    return str((message.get("content") or {}).get("content_type", "text"))


def _was_shown(message: Json) -> bool:
    about = message.get("metadata") or {}
    return (
        (message.get("author") or {}).get("role") in ("user", "assistant")
        and not _NOT_SAID.fullmatch(_kind(message))
        and message.get("recipient") in (None, "all")
        and message.get("channel") != "analysis"
        and not (about.get("is_visually_hidden_from_conversation") or about.get("is_user_system_message"))
    )


def _message(id_: str, message: Json) -> Json:
    attached = (message.get("metadata") or {}).get("attachments") or ()
    return {
        "key": id_,
        "role": message["author"]["role"],
        "content": _WIDGET.sub(_as_text, "\n".join(_texts(message.get("content") or {}))),
        "files": [each.get("name") for each in attached],
        "at": time_of(message.get("create_time")),
    }


def _texts(content: Json) -> Iterator[str]:
    """A part that is an object is an image or a recording, which may have a transcription."""
    for part in content.get("parts") or [content]:
        if isinstance(text := part.get("text") if isinstance(part, dict) else part, str) and text:
            yield text


def _as_text(found: re.Match[str]) -> str:
    """An entity stands in the sentence for its name, and a link for its words."""
    kind, *parts = (found[1] or "").split("\ue202")
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        if kind == "entity":
            return str(json.loads(parts[0])[1])
        if kind in ("url", "link_title"):
            return parts[0]
    return ""
