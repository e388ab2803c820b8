import pytest
import trio
from proxy import Proxy

from xm.captp import Disconnected, Limits, Location

from ..rig import Gate

QUICK = Limits(beat_seconds=0.02, silent_beats=10)


async def test_a_slow_call_and_an_idle_session_last_and_a_dead_connection_does_not(network):
    server, client = await network.node(limits=QUICK, gate=(gate := Gate())), await network.node(limits=QUICK)
    proxy = Proxy(int(server.location.hints["port"]))
    hints = {"host": "127.0.0.1", "port": str(proxy.port)}
    session = await client.vat.connect(Location(server.id, server.location.transport, hints))
    slow = session.fetch(b"gate").send("done")
    await trio.sleep(0.5)
    gate.opened.set()
    assert await slow.result() == "done"
    proxy.go_silent()
    await trio.sleep(0.5)
    assert not session.closed
    with pytest.raises(Disconnected, match="silent"):
        await session.fetch(b"echo").send().result()
    proxy.close()


async def test_a_peer_that_announces_no_heartbeat_is_waited_for(network):
    node = await network.plain_node(limits=QUICK)
    script = await network.script(node)
    session = node.vat.sessions.by_peer["script"]
    waiting = session.fetch(b"anything")
    await trio.sleep(0.5)
    assert script and waiting and not session.closed
