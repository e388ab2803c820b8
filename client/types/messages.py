"""The messages that an application adds."""

from collections.abc import Sequence
from typing import Any

from typing_extensions import TypedDict

from xm.types.common import Expiring, SessionId, Write, Written


class AddOptions(Write, Expiring, total=False):
    """With a language model, facts are read from the user's messages unless `extract` is false."""

    metadata: dict[str, Any] | None
    session: SessionId | None
    extract: bool | None


class Add(AddOptions):
    """A text is a message of the user's. An object has `role` and `content`: a text, or a list of parts."""

    messages: str | dict[str, Any] | Sequence[str | dict[str, Any]]


class AddedMessage(TypedDict):
    """One that was stored before is not `new`."""

    id: str
    role: str
    new: bool


class Added(Written):
    """`id` is that of the batch, `added` counts the new messages, and `jobs` read facts from them."""

    items: list[AddedMessage]
    added: int
    jobs: list[str]
