"""The change feed."""

from typing import Annotated, Any, NotRequired

from typing_extensions import TypedDict

from xm.types.common import (
    Limits,
)

MAX_WAIT_SECONDS = 60


class Feed(TypedDict, total=False):
    """`limit` is 500 by default, and `wait` is in seconds."""

    cursor: Annotated[str, Limits(max_length=4_096)] | None
    latest: bool | None
    # A struct on the wire loses the order of its keys, and is slower to read than JSON text.
    as_text: bool | None
    limit: Annotated[int, Limits(ge=1)] | None
    wait: Annotated[float, Limits(ge=0, le=MAX_WAIT_SECONDS)] | None


class Changes(TypedDict):
    """It has `items` or, `as_text`, their JSON as `text`. SPEC.md describes an item."""

    items: NotRequired[list[dict[str, Any]]]
    text: NotRequired[str]
    cursor: str
    more: bool
    reshare: bool
    # The node's time, in microseconds.
    clock: NotRequired[int]
