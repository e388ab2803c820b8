"""The life of a connection that we dialled: its handshake, its session and its closing.

Every dial gets an outcome within `limits.handshake_seconds`: a session, or ConnectFailed.
"""

import socket
from contextlib import ExitStack, closing

import trio

from xm.captp.codec.location import Location
from xm.captp.errors import CapTPError, ConnectFailed, Disconnected, WrongKey
from xm.captp.netlayers.channel import Channel
from xm.captp.sessions.registry import Dial, Registry
from xm.captp.sessions.session import Host, Session


async def run_dial(host: Host, sessions: Registry, dial: Dial) -> None:
    """Gives `dial` its outcome, then serves the session if it was this connection that won."""
    dial.scope.deadline = trio.current_time() + host.limits.handshake_seconds
    failure = ConnectFailed("the peer did not answer in time")
    with ExitStack() as cleanup:
        try:
            with dial.scope:
                channel = cleanup.enter_context(closing(await _open_channel(dial.location)))
                await host.netlayer.secure_outbound(channel, dial.location.designator)
                await _exchange_hellos(Session(host, channel, dialled=True), sessions, dial)
        except Exception as error:
            failure = _connect_failure(error)
        finally:
            sessions.finish(dial, failure)
        if dial.greeted is not None:
            if dial.outcome is dial.greeted:
                await dial.greeted.serve()
            dial.greeted.close()
            await dial.greeted.channel.hang_up()


async def _exchange_hellos(session: Session, sessions: Registry, dial: Dial) -> None:
    # The peer's own dial can win, and cancel this one, just as a wait ends.
    await trio.lowlevel.checkpoint_if_cancelled()
    session.send_hello()
    dial.greeted = session
    try:
        await session.receive_hello(dial.location.designator)
        await trio.lowlevel.checkpoint_if_cancelled()
        session.location = dial.location  # This address is known to work.
        sessions.admit_outbound(session, dial)
    except Exception as error:
        session.end_after(error)
        if isinstance(error, Disconnected) and "crossed" in error.reason.lower():
            await trio.sleep_forever()  # The peer's dial is about to arrive.
        raise


async def _open_channel(location: Location) -> Channel:
    host, port = location.hints.get("host"), location.hints.get("port", "")
    if not host or not (port.isascii() and port.isdigit() and len(port) <= 5 and 0 < int(port) < 65536):
        raise ConnectFailed("the locator has no usable host and port")
    stream = await trio.open_tcp_stream(host, int(port))
    return Channel(socket.socket(fileno=stream.socket.detach()))


def _connect_failure(error: Exception) -> ConnectFailed:
    if isinstance(error, CapTPError):
        return (WrongKey if isinstance(error, WrongKey) else ConnectFailed)(str(error))
    return ConnectFailed("the peer cannot be reached, or does not speak this protocol")
