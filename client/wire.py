"""The local wire: one line of JSON each way over a Unix socket in the home.

A request is `{"v", "op", "args", "space", "cap", "remote", "session", "checkout", "timezone"}`. Any
number of `{"progress"}` lines may come before the reply, which is `{"result", "notices"}` or `{"error"}`.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from xm.errors import InvalidInput, LimitExceeded

RELEASE = "0.1.0"
# Installing writes this file anew, so a later installation of the same release sorts later too.
BUILD = [*map(int, RELEASE.split(".")), os.stat(__file__).st_mtime_ns]
# As the `v` of a request, every daemon takes this. One that is older than a `BUILD` refuses that as follows.
VERSION = 1
OUTDATED = "the running daemon is of another version of xm; run 'xm daemon restart'"
MAX_REQUEST_BYTES = 16 * 2**20

SOCKET = "daemon.sock"
LOCK = "daemon.lock"
# Held by whoever starts a daemon, or waits for one to end.
START_LOCK = "start.lock"
LOG = "daemon.log"
CONFIG = "config.toml"
# A file for each client, with a line for each capture that has failed since the last that worked.
CAPTURE_FAILURES = "clients/failures"
# Emptied at every start, so it has a name that no folder of the user's has.
SCRATCH = "daemon.tmp"

# The shortest limit on a socket's path, which is that of macOS.
_MAX_SOCKET_PATH = 103

_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def to_line(message: dict[str, Any]) -> bytes:
    return _encode(message).encode() + b"\n"


def parse_json(text: str) -> Any:
    """JSON that a user wrote. A key given twice is an error, since one of its values would be lost."""
    try:
        return STRICT_DECODER.decode(text)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}" if "\n" in text else f"column {error.colno}"
        raise InvalidInput(f"not valid JSON: {error.msg} at {place}") from None
    except (RecursionError, ValueError):
        raise LimitExceeded("the JSON is nested too deeply or holds too long a number") from None


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data = dict(pairs)
    if len(data) < len(pairs):
        raise InvalidInput("a JSON object has the same key twice")
    return data


STRICT_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys)


@contextmanager
def socket_address(home: str) -> Iterator[str]:
    """A path to the home's socket that is short enough to bind or connect to."""
    path = os.path.join(home, SOCKET)
    if len(os.fsencode(path)) <= _MAX_SOCKET_PATH:
        yield path
        return
    import tempfile  # only here: it would slow every command down

    with tempfile.TemporaryDirectory(prefix="xm-", dir="/tmp") as folder:
        os.symlink(home, alias := os.path.join(folder, "home"))
        yield os.path.join(alias, SOCKET)
