"""Operations on the node itself, for its local owner."""

from typing import Annotated

from typing_extensions import TypedDict

from xm.types.common import (
    Limits,
    Named,
)


class Assignment(Named):
    value: str | bool | int | float


class OpenConsole(TypedDict, total=False):
    cap: str | None
    port: Annotated[int, Limits(ge=1, le=65535)] | None


class Listen(TypedDict, total=False):
    listen: str | None
    advertise: str | None
    stop: bool | None
    http: str | None
    # PEM text, not paths.
    http_cert: str | None
    http_key: str | None
    stop_http: bool | None


class CheckHome(TypedDict, total=False):
    rebuild: bool | None
