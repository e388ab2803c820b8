"""Opening a channel by one hint: straight to a node, or through a relay, perhaps by way of a proxy."""

import base64
import os
import socket
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from urllib.parse import unquote, urlsplit

import trio

from xm.captp.errors import CapTPError, ConnectFailed, WrongKey
from xm.captp.netlayers.channel import Channel
from xm.captp.netlayers.hints import Address, Hint, WebSocketUrl
from xm.captp.netlayers.layers import TlsLayer

# Below a relay's URL: where a node registers, where it is dialled, and where it takes a dialler.
REGISTER, NODE, ACCEPT = "/xm/v1/register", "/xm/v1/node/", "/xm/v1/accept/"

_PROXY_HEAD_BYTES = 16 * 1024
_RELAY_SAYS = {
    404: "the node is not at this relay now",
    429: "the relay has reached a limit for this node",
    502: "the relay is down behind its proxy",
    504: "the node did not answer the relay",
}


async def open_channel(hint: Hint, node: str) -> Channel:
    return await (_open_tcp(hint) if isinstance(hint, Address) else open_websocket(hint, NODE + node))


async def open_websocket(url: WebSocketUrl, path: str) -> Channel:
    from xm.captp.netlayers.frames import Refused, WebSocketLayer  # only here: few nodes need it

    channel = await _open_by_proxy(url.address)
    with _closed_on_failure(channel):
        if url.has_tls:
            await _start_public_tls(channel, url.address.host)
        try:
            await channel.add(WebSocketLayer((url.authority, url.path + path)))
        except Refused as refusal:
            raise ConnectFailed(_RELAY_SAYS.get(refusal.status, str(refusal))) from None
    return channel


@dataclass(frozen=True)
class Upgrade:
    """A request for a WebSocket. `answer(101)` takes it, and any other status refuses it."""

    path: str
    headers: Mapping[bytes, bytes]
    answer: Callable[[int], None]


async def accept_websocket(channel: Channel, *, whole: bool = False) -> Upgrade:
    """With `whole`, each write is one message."""
    from xm.captp.netlayers.frames import WebSocketLayer

    def answer(status: int) -> None:
        layer.answer(status)
        channel.send_own_output()

    await channel.add(layer := WebSocketLayer(whole=whole))
    return Upgrade(layer.path, layer.headers, answer)


def failure_of(error: Exception) -> ConnectFailed:
    """In words for the user. None of them are the other side's."""
    if isinstance(error, CapTPError):
        return (WrongKey if isinstance(error, WrongKey) else ConnectFailed)(str(error))
    if isinstance(error, ssl.SSLCertVerificationError):
        return ConnectFailed(f"its certificate is not trusted ({error.verify_message})")
    if isinstance(error, socket.gaierror | UnicodeError):
        return ConnectFailed("its name cannot be resolved")
    # Trio tries each address of a name, and groups their errors.
    cause = error.__cause__.exceptions[0] if isinstance(error.__cause__, ExceptionGroup) else error
    if isinstance(cause, OSError) and not isinstance(cause, ssl.SSLError) and cause.errno:
        return ConnectFailed(os.strerror(cause.errno).lower())
    return ConnectFailed("it closed the connection, or does not speak this protocol")


@contextmanager
def _closed_on_failure(channel: Channel) -> Iterator[None]:
    try:
        yield
    except BaseException:
        channel.close()
        raise


async def _open_tcp(address: Address) -> Channel:
    stream = await trio.open_tcp_stream(address.host, address.port)
    return Channel(socket.socket(fileno=stream.socket.detach()))


_public_context = cache(ssl.create_default_context)


async def _start_public_tls(channel: Channel, host: str) -> None:
    context = await trio.to_thread.run_sync(_public_context)  # the first reads the system's authorities
    await channel.add(TlsLayer(context, server_side=False, hostname=host))


async def _open_by_proxy(address: Address) -> Channel:
    """Straight there, unless `HTTPS_PROXY` says otherwise. No error quotes that: it may hold a password."""
    from urllib.request import getproxies_environment, proxy_bypass  # only here: it is slow to import

    proxies = getproxies_environment()
    if not (text := proxies.get("https") or proxies.get("all")) or proxy_bypass(str(address)):
        return await _open_tcp(address)
    try:
        proxy = urlsplit(text if "://" in text else f"http://{text}")
        place = Address(proxy.hostname or "", proxy.port or {"http": 80, "https": 443}[proxy.scheme])
    except (ValueError, KeyError):
        place = None
    if not (place and place.host and proxy.scheme in ("http", "https")):
        raise ConnectFailed("the proxy in HTTPS_PROXY or ALL_PROXY must be an http:// or https:// URL")
    try:
        channel = await _open_tcp(place)
    except OSError as error:
        raise ConnectFailed(f"the proxy cannot be reached: {failure_of(error)}") from None
    with _closed_on_failure(channel):
        if proxy.scheme == "https":
            await _start_public_tls(channel, place.host)
        head = f"CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n"
        if proxy.username:
            credentials = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}".encode()
            head += f"Proxy-Authorization: Basic {base64.b64encode(credentials).decode()}\r\n"
        channel.write(f"{head}\r\n".encode())
        status = (await channel.read_until(b"\r\n\r\n", _PROXY_HEAD_BYTES))[9:12]
        if not status.startswith(b"2"):
            raise ConnectFailed(
                f"the proxy refused{f' with status {int(status)}' if status.isdigit() else ''}"
            )
    return channel
