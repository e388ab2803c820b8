"""The daemon as any CapTP peer meets it."""

import pytest

from xm import captp
from xm.captp import Broken, Symbol
from xm.node.core.capabilities.links import SECRET_BYTES, TRANSPORT, Link, sign_token
from xm.node.core.capabilities.tree import ROOT


async def dial(vat, link):
    link = Link.parse(link)
    hints = {"host": link.address.host, "port": str(link.address.port)}
    return await vat.connect(captp.Location(link.token.issuer, TRANSPORT, hints))


async def fetch(vat, link):
    return (await dial(vat, link)).fetch(Link.parse(link).token.text.encode())


async def refusal(promise):
    with pytest.raises(Broken) as broken:
        await promise.result()
    return broken.value.reason


async def test_calls_are_pipelined_on_fetch(node, staff, new_vat):
    facet = await fetch(await new_vat(), node.share(permissions=["read"]))
    reply = facet.send(Symbol("node.get"), {"ref": "Ada"})
    assert await reply.get("result").get("properties").get("city").result() == "Oslo"
    assert await reply.result() == {"result": staff.get("Ada"), "notices": []}


async def test_odd_arguments_are_refused_by_name(node, owner, new_vat):
    facet = await fetch(await new_vat(), node.share(permissions=["read", "create", "query"]))
    nodes, create = Symbol("query.nodes"), Symbol("node.create")
    values = (b"bytes", Symbol("s"), float("nan"), captp.Record(Symbol("r"), []), captp.Tagged("t", 1), facet)
    for message in (
        (),
        ("query.nodes",),
        (Symbol("__class__"),),
        (nodes, []),
        (nodes, {}, []),
        (nodes, {}, {}, {}),
        (nodes, {Symbol("limit"): 1}),
        (nodes, {"limit": -1}),
        (nodes, {"capability": ROOT}),
        (nodes, {}, {"space": 1}),
        (nodes, {}, {"session": b"x"}),
        (Symbol("import"), {"text": b"x"}),
        (Symbol("query.sparql"), {"query": "ASK {}", "timeout": 10**400}),
        (Symbol("cap.attenuate"), {"ttl": "9" * 400, "holder": ""}),
        *((create, {"type": "note", "properties": {"x": value}}) for value in values),
    ):
        assert (await refusal(facet.send(*message)))["code"] == "invalid", message
    for name in ("query.nodes", "link.list", "space.list", "cap.list"):
        assert (await facet.send(Symbol(name), {"limit": 10**30}).result())["result"]["next"] is None
    assert owner.nodes()["total"] == 0


async def test_only_the_issuers_own_token_fetches_anything(node, owner, new_vat):
    link, vat = node.share(permissions=["read"]), await new_vat()
    token, session = Link.parse(link).token, await dial(vat, link)
    forged = sign_token(captp.Identity.generate(), token.capability, bytes(SECRET_BYTES), None).text
    for swiss in ("", ROOT, token.capability, forged, token.text[:-1], token.text + "\n", "é"):
        assert (await refusal(session.fetch(swiss.encode())))["code"] == "denied"
    entry = owner.call("audit")["items"][0]
    assert (entry["node"], entry["operation"]) == (vat.location.designator, "fetch")
    owner.call("cap.revoke", ref=link)
    assert (await refusal(await fetch(vat, link)))["message"] == "capability was revoked"


async def test_a_bound_link_is_useless_by_handoff(node, new_vat):
    gifts = []
    holder = await new_vat(fetch=lambda swiss, peer: gifts[-1])
    holder.advertise({"host": "127.0.0.1", "port": str((await holder.listen("127.0.0.1", 0)).port)})
    receiver = await new_vat(may_dial=lambda location: True)

    async def call_handed_over(**terms):
        gifts.append(await (await fetch(holder, node.share(permissions=["read"], **terms))).result())
        assert await gifts[-1].send(Symbol("query.nodes")).result()
        gift = await (await receiver.connect(holder.location)).fetch(b"gift").result()
        return gift.send(Symbol("query.nodes"))

    assert (await (await call_handed_over()).result())["result"]["total"] == 0
    bound = await call_handed_over(holder=holder.location.designator)
    assert (await refusal(bound))["message"] == "capability is bound to another holder"


async def test_a_handoff_does_not_make_the_daemon_dial(node, new_vat):
    class Thing(captp.Target):
        async def deliver(self, args, peer):
            return None

    third, holder = await new_vat(fetch=lambda swiss, peer: Thing()), await new_vat()
    third.advertise({"host": "127.0.0.1", "port": str((await third.listen("127.0.0.1", 0)).port)})
    thing = await (await holder.connect(third.location)).fetch(b"thing").result()
    facet = await fetch(holder, node.share(permissions=["read"]))
    assert (await refusal(facet.send(Symbol("node.get"), {"ref": thing})))["code"] == "invalid"
    assert list(third.sessions.by_peer) == [holder.location.designator]
