"""What a node and its relay say to each other: lines of JSON, inside TLS pinned to the relay's key."""

import json

from xm import wire
from xm.captp import Channel
from xm.store.read.serialize import Json

# A node pings this often, and gives up on a ping after as long again.
PING_SECONDS = 3
_LINE_BYTES = 4_096


def send(channel: Channel, **message: object) -> None:
    if channel.backlog:
        raise ConnectionError("the other side does not read")
    channel.write(wire.to_line(message))


async def receive(channel: Channel) -> Json:
    """Cancelling it loses nothing. Keys that the reader does not know are for a later xm."""
    try:
        message = json.loads(await channel.read_until(b"\n", _LINE_BYTES))
    except (ValueError, RecursionError):
        message = None
    if not isinstance(message, dict):
        raise ConnectionError("the other side does not speak this protocol")
    return message
