"""Telling a chat export from other JSON."""

import re

# An escaped quotation mark would stand before a key that is only quoted in a text.
_MARKS = re.compile(
    r'(?<!\\)"(?:chat_messages"\s*:\s*\[|current_node"\s*:|mapping"\s*:\s*\{\s*"[^"]*"\s*:\s*\{\s*'
    r'"(?:id|message|parent|children)")'
)
_OTHER = re.compile(r'\{\s*"(?:xm_export|type|kind)"')


def is_zip(head: bytes) -> bool:
    return head.startswith((b"PK\3\4", b"PK\5\6"))


def is_chat_export(head: str) -> bool:
    """`head` is the start of the file."""
    text = head.lstrip("\ufeff \t\r\n")
    return text.startswith(("[", "{")) and not _OTHER.match(text) and _MARKS.search(text) is not None
