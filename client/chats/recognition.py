"""Telling a chat export from other files."""

import re

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}]', re.DOTALL)
_MESSAGES = re.compile(
    r'"chat_messages"\s*:\s*\[|"mapping"\s*:\s*\{\s*"[^"]*"\s*:\s*\{\s*"(?:id|message|parent|children)"'
)
_WRAPPED = re.compile(r'\{\s*"conversations"\s*:\s*\[')


def is_zip(head: bytes) -> bool:
    return head.startswith((b"PK\3\4", b"PK\5\6"))


def is_chat_export(head: str) -> bool:
    """Whether an outermost object in the start of a file holds messages as one of the exports does."""
    text = head.lstrip("\ufeff \t\r\n")
    if not (text.startswith(("[", "{")) and _MESSAGES.search(text)):
        return False
    depth = -1 if _WRAPPED.match(text) else 0
    for token in _TOKEN.finditer(text):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 1 and _MESSAGES.match(text, token.start()):
            return True
    return False
