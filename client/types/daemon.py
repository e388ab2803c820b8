"""Operations on the node itself, for its local owner."""

from typing import Annotated, Any

from typing_extensions import TypedDict

from xm.types.common import (
    Limits,
    Named,
)
from xm.types.exchange import Download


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


class Setting(Named):
    """`source` is `default`, `file` or `environment`. A secret's `value` is null."""

    value: Any
    source: str
    secret: bool


class Stopped(TypedDict):
    running: bool


class Status(Stopped):
    pid: int
    node_id: str
    listen: list[str]
    advertise: str
    http: str | None
    http_certificate: str | None
    home: str
    model: str | None


class Problem(TypedDict):
    check: str
    message: str
    advice: str


class Health(TypedDict):
    healthy: bool
    problems: list[Problem]
    mended: list[str]
    free_bytes: int


class Backup(Download):
    node_id: str
    format: int
    created_at: str
    spaces: list[Any]


class Console(TypedDict):
    url: str
    expires_in: float
