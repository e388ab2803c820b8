"""Operations on the node itself, for its local owner."""

from typing import Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict

from xm.types.common import (
    Limits,
    Named,
)
from xm.types.exchange import Download


class Assignment(Named):
    value: str | bool | int | float


class OpenConsole(TypedDict, total=False):
    """With a `remote` link or peer, the console shows what that one shares."""

    cap: str | None
    remote: str | None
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
    websocket: str | None
    websocket_url: str | None
    stop_websocket: bool | None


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
    # All that new links carry: addresses, and the URLs of relays.
    hints: list[str]
    websocket: str | None
    http: str | None
    http_certificate: str | None
    home: str
    model: str | None
    # The numbers of its release, and when that was installed.
    build: NotRequired[list[int]]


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


class ServeRelay(TypedDict, total=False):
    """What is left out stays as it was. The limits hold for each grant."""

    listen: str | None
    url: str | None
    connections: Annotated[int, Limits(ge=1, le=1_000)] | None
    daily_megabytes: Annotated[int, Limits(ge=1, le=10**9)] | None
    idle: str | None


class GrantRelay(Named, total=False):
    ttl: str | None


class UseRelay(TypedDict):
    link: str


class LeaveRelay(TypedDict, total=False):
    url: str | None


class Registered(TypedDict):
    """The node that may now be dialled at the relay."""

    node: str


class RelayInUse(TypedDict):
    url: str
    node: str
    state: Literal["registered", "unreachable", "refused"]
    problem: str | None


class RelayGrant(TypedDict):
    """`node` is the one that claimed it. `bytes` counts since midnight in UTC, or the daemon's start."""

    id: str
    name: str | None
    status: str
    node: str | None
    registered: bool
    connections: int
    bytes: int


class Serving(TypedDict):
    listen: str
    url: str
    connections: int
    daily_megabytes: int
    idle_seconds: float
    grants: list[RelayGrant]


class RelayStatus(TypedDict):
    serving: Serving | None
    using: list[RelayInUse]
