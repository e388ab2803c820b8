"""Listening sockets."""

import socket

import pytest
import trio
from ocapn_peer import HOST

from xm.captp import ConnectFailed


async def test_a_listener_can_be_closed_and_opened_again(network):
    client, server = await network.node(), await network.node(listen=False)
    listener = await server.vat.listen(HOST, 0)
    server.vat.advertise({"host": HOST, "port": str(listener.port)})
    with pytest.raises(OSError, match="in use"):
        await client.vat.listen(HOST, listener.port)
    echo = await client.fetch(server, "echo")
    listener.close()
    assert await echo.send(1).result() == [1]
    newcomer = await network.node()
    with pytest.raises(ConnectFailed):
        await newcomer.vat.connect(server.location)
    await server.vat.listen(HOST, listener.port)
    assert await (await newcomer.fetch(server, "who")).send().result() == newcomer.id


async def test_every_address_of_a_name_gets_the_same_port(network):
    server = await network.node(listen=False)
    listener = await server.vat.listen("localhost", 0)
    for *_, address in await trio.socket.getaddrinfo("localhost", 0, type=socket.SOCK_STREAM):
        server.vat.advertise({"host": address[0], "port": str(listener.port)})
        if address[0] == HOST or len(listener._sockets) > 1:
            assert not (await (await network.node()).vat.connect(server.location)).closed
