"""From messages as chat APIs spell them to the properties of records."""

import re
from collections.abc import Callable, Sequence
from hashlib import sha256

from xm.errors import InvalidInput
from xm.store.journal.entity import Fields

# These instruct the model. Applications write them anew for each turn.
PROMPT_ROLES = ("system", "developer")
_NOT_THE_USER = (*PROMPT_ROLES, "assistant", "ai", "model", "tool", "function")
_TEXT_KEYS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
_ROLE_CHARACTERS = 64
# A file inside a message: a data URL, or bare base64.
_INLINE = re.compile(r"data:[^,\s]{0,200};base64,.*|[A-Za-z0-9+/\r\n]{1000,}={0,2}\s*", re.DOTALL)


def is_from_user(message: Fields) -> bool:
    return message["role"] not in _NOT_THE_USER


def parsed(messages: str | Fields | Sequence[str | Fields], notify: Callable[[str], None]) -> list[Fields]:
    """One that holds nothing is left out."""
    found = []
    for number, message in enumerate([messages] if isinstance(messages, str | dict) else messages, start=1):
        try:
            fields = _fields(
                {"role": "user", "content": message} if isinstance(message, str) else message, notify
            )
        except InvalidInput as error:
            raise error.within(f"message {number}") from None
        if fields.keys() - {"role", "speaker", "metadata"}:
            found.append(fields)
    if not found:
        raise InvalidInput("there is nothing to add: no message has any content")
    return found


def _fields(message: Fields, notify: Callable[[str], None]) -> Fields:
    rest = {name: value for name, value in message.items() if value not in (None, "", [], {})}
    role, content = rest.pop("role", None), rest.pop("content", [])
    if not (isinstance(role, str) and 0 < len(role := role.strip().lower()) <= _ROLE_CHARACTERS):
        raise InvalidInput("it needs a 'role', such as user or assistant")
    if "content" not in message and not rest.keys() & {"tool_calls", "function_call", "refusal", "audio"}:
        raise InvalidInput("it needs a 'content': a text, or a list of parts")
    if not isinstance(rest.get("metadata", {}), dict):
        raise InvalidInput("its 'metadata' must be an object")
    texts, attachments = [], []
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, dict):
            part = part.get(_TEXT_KEYS.get(str(part.get("type", "text"))), part)
        if isinstance(part, dict):
            attachments.append(_without_files(part, notify))
        elif isinstance(part, str):
            texts.append(part)
        else:
            raise InvalidInput("its 'content' must be a text, or a list of parts")
    text = "\n".join(filter(str.strip, texts))
    # A `name` would make the message a namesake of the person.
    own = {"role": role, "content": text, "attachments": attachments, "speaker": rest.pop("name", None)}
    return {name: value for name, value in own.items() if value} | {
        name: _without_files(value, notify) if name == "audio" else value
        for name, value in rest.items()
        if not own.get(name)
    }


def _without_files(value: object, notify: Callable[[str], None], depth: int = 4) -> object:
    """A digest stands for each, so that two pictures still differ."""
    if isinstance(value, dict) and depth:
        return {name: _without_files(each, notify, depth - 1) for name, each in value.items()}
    if isinstance(value, str) and _INLINE.fullmatch(value):
        notify("the bytes of images, sound and files are not stored; give a URL to keep a way to them")
        return f"sha256:{sha256(value.encode()).hexdigest()}"
    return value
