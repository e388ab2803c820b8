"""Proving keys over xm-tls."""

import ssl

import pytest
import trio

from xm.captp import Identity, Location, WrongKey, public_key_of
from xm.captp.codec.encoder import encode
from xm.captp.codec.messages import SPECIFICATION

from ..rig import Script, bare_listener


async def tls_by_hand(network, server, prove):
    """Follows docs/internals/ocapn.md with a bare TLS library. `prove(nonce)` gives the key and signature."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    stream = trio.SSLStream(await network.stream_to(server), context, https_compatible=True)
    greeting = await stream.receive_some()
    assert (stream.version(), greeting[:8], len(greeting)) == ("TLSv1.3", b"xm-tls/1", 40)
    await stream.send_all(prove(greeting[8:]))
    return stream


def proof(signer, claimed_key, server_key):
    return lambda nonce: (
        claimed_key + signer.sign(b"xm-tls dialler proof v1\0" + nonce + server_key + claimed_key)
    )


async def test_the_documented_handshake_is_accepted(network):
    server, me = await network.node(), Identity.generate()
    script = Script(
        await tls_by_hand(network, server, proof(me, me.public_key, public_key_of(server.id))), ""
    )
    script.location = Location(me.node_id, "xm-tls")
    await script.say_hello()
    await script.hear_hello()
    assert list(server.vat.sessions.by_peer) == [me.node_id]


@pytest.mark.parametrize("forgery", ["another's key", "meant for another server"])
async def test_a_false_proof_is_hung_up_on(network, forgery):
    server, me, other = await network.node(), Identity.generate(), Identity.generate().public_key
    keys = (other, public_key_of(server.id)) if forgery == "another's key" else (me.public_key, other)
    stream = await tls_by_hand(network, server, proof(me, *keys))
    assert await stream.receive_some() == b""


async def test_a_hello_in_anothers_name_does_not_displace_it(network):
    server, victim, me = await network.node(), await network.node(), Identity.generate()
    echo = await victim.fetch(server, "echo")
    stream = await tls_by_hand(network, server, proof(me, me.public_key, public_key_of(server.id)))
    await stream.send_all(encode(SPECIFICATION.hello(Identity.generate(), victim.location)))
    assert "another peer" in await Script(stream, "").abort_reason()
    assert await echo.send(1).result() == [1]


async def test_a_server_with_another_key_is_sent_nothing(network, tmp_path):
    client = await network.node()
    (tmp_path / "impostor.pem").write_bytes(Identity.generate().to_pem())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "impostor.pem")
    context.num_tickets = 0

    async def impostor():
        async with await listener.accept() as plain:
            stream = trio.SSLStream(plain, context, server_side=True, https_compatible=True)
            assert await stream.receive_some() == b""

    async with bare_listener() as (listener, address), trio.open_nursery() as nursery:
        nursery.start_soon(impostor)
        with pytest.raises(WrongKey):
            await client.vat.connect(Location(Identity.generate().node_id, "xm-tls", address.hints))
