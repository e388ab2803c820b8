import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from xm.errors import Conflict, Denied, InvalidInput, LimitExceeded, NotFound
from xm.node.core.capabilities import tree
from xm.node.core.capabilities.grant import PERMISSIONS, Grant, Rate
from xm.node.core.capabilities.links import Link
from xm.node.core.registry import Registry
from xm.store.journal.ids import DAY, now
from xm.store.read.scope import WHOLE, Scope

READ = Grant(frozenset({"read"}), None, WHOLE)


def child_of(client, **terms):
    return client.call("cap.attenuate", **terms)["link"]


@pytest.fixture
def registry(tmp_path):
    with closing(Registry(tmp_path)) as opened:
        yield opened


def test_a_child_expires_no_later_than_its_parent(guest):
    holder = guest("read", ttl="1h")
    expiry = holder.call("cap.inspect")["expires_at"]
    assert holder.call("cap.attenuate", ttl="7d")["expires_at"] == expiry
    assert holder.call("cap.attenuate")["expires_at"] == expiry
    assert holder.call("cap.attenuate", ttl="1m")["expires_at"] < expiry


def test_a_chain_has_a_greatest_depth(guest, use):
    holder = guest("read")
    for _ in range(tree.MAX_DEPTH - 1):
        holder = use(child_of(holder))
    assert holder.nodes()["total"] == 0
    with pytest.raises(LimitExceeded):
        child_of(holder)


def test_a_link_has_a_greatest_number_of_descendants(registry, monkeypatch):
    monkeypatch.setattr(tree, "MAX_DELEGATED", 3)
    issued = tree.CapabilityTree(registry)
    link = issued.issue(issued.root, issued.root, None, READ)
    child = issued.issue(link, link, None, READ)
    grandchild, _ = (issued.issue(child, child, None, READ) for _ in range(2))
    with pytest.raises(LimitExceeded):
        issued.issue(link, link, None, READ)
    issued.revoke(child)
    latest = issued.issue(link, link, None, READ)
    with pytest.raises(Denied):
        issued.check(grandchild, "any node")
    reloaded = tree.CapabilityTree(registry)
    assert [each.id for each in reloaded.managed_by(reloaded.root)] == [link.id, latest.id]


def test_a_links_descendants_store_only_so_much(registry, monkeypatch):
    monkeypatch.setattr(tree, "MAX_ADDED_BYTES", 1_500)
    monkeypatch.setattr(tree, "MAX_ADDED_BYTES_IN_ALL", 2_500)
    issued = tree.CapabilityTree(registry)

    def terms(size):
        return replace(READ, scope=Scope(types=frozenset({"t" * size})))

    link, other = (issued.issue(issued.root, issued.root, None, terms(5_000)) for _ in range(2))
    with pytest.raises(LimitExceeded, match="adds at most"):
        issued.issue(link, link, None, terms(7_000))
    child = issued.issue(link, link, None, terms(6_000))
    issued.issue(child, child, None, terms(6_000))
    with pytest.raises(LimitExceeded, match="revoke some"):
        issued.issue(link, link, None, terms(6_000))
    issued.issue(link, link, None, terms(5_000))
    issued.issue(other, other, None, terms(6_000))
    issued.revoke(child)
    issued.issue(link, link, None, terms(6_000))


def test_long_terms_are_refused_and_store_nothing(guest):
    holder, types = guest("read"), [f"type{n}" for n in range(10)]
    with pytest.raises(LimitExceeded, match="256 KiB"):
        holder.call("cap.attenuate", types=types, fields=[f"{n:0128}" for n in range(300)])
    assert holder.call("cap.list")["total"] == 1


def test_revoking_cuts_a_subtree_on_an_open_connection(guest, use):
    top = guest("read")
    middle, sibling = use(child_of(top, name="middle")), use(child_of(top))
    leaf = use(child_of(middle))
    assert leaf.nodes() == middle.nodes()
    top.call("cap.revoke", ref="middle")
    for client in (middle, leaf):
        for operation in ("query.nodes", "cap.attenuate", "cap.list"):
            with pytest.raises(Denied, match="revoked"):
                client.call(operation)
    assert sibling.nodes() == top.nodes()


def test_a_holder_manages_only_what_was_made_with_its_link(owner, guest, use):
    top = guest("read")
    child, sibling = use(child_of(top)), top.call("cap.attenuate")
    top_id = top.call("cap.inspect")["id"]
    by_owner = owner.call("cap.attenuate", parent=child.call("cap.inspect")["id"])
    (only,) = child.call("cap.list")["items"]
    assert only["parent"] is None
    for ref in (top_id, sibling["id"], by_owner["id"]):
        for operation in ("cap.export", "cap.revoke", "cap.inspect"):
            with pytest.raises(NotFound):
                child.call(operation, ref=ref)


def test_root_cap_is_neither_exported_nor_revoked(owner):
    for operation in ("cap.export", "cap.revoke"):
        with pytest.raises(Denied):
            owner.call(operation, ref="root-cap")


def test_a_holders_names_never_collide_with_the_owners(node, owner, guest):
    name = f"{node.space}-x"
    theirs = guest("read", name=node.space).call("cap.attenuate", name=name)
    ours = owner.call("cap.attenuate", permissions=["query"], name=name)
    assert owner.call("cap.export", ref=name)["id"] == ours["id"]
    assert owner.call("cap.inspect", ref=f"{node.space}/{name}")["id"] == theirs["id"]
    with pytest.raises(Conflict):
        owner.call("cap.attenuate", permissions=["read"], name=name)
    for bad in ("root-cap", "a/b", ours["id"]):
        with pytest.raises(InvalidInput):
            owner.call("cap.attenuate", permissions=["read"], name=bad)
    owner.call("cap.revoke", ref=name)
    again = owner.call("cap.attenuate", permissions=["read"], name=name)
    assert owner.call("cap.inspect", ref=name)["id"] == again["id"]


def test_a_link_is_revoked_by_its_text_only_at_its_issuer(node, peer, owner):
    link = node.share(permissions=["read"])
    with peer.client() as other, pytest.raises(InvalidInput, match="another node"):
        other.call("cap.revoke", ref=link)
    assert owner.call("cap.revoke", ref=link)["status"] == "revoked"


def test_a_bound_link_works_and_narrows_only_from_its_holder(node, peer, use):
    link = node.share(permissions=["read"], holder=peer.status["node_id"])
    child = child_of(use(link))
    assert use(child).nodes()["total"] == 0
    for leaked in (link, child):
        for operation in ("query.nodes", "cap.attenuate", "cap.inspect"):
            with node.client(remote=leaked) as thief, pytest.raises(Denied, match="another holder"):
                thief.call(operation)
    with pytest.raises(Denied, match="'reshare'"):
        child_of(use(link), holder=node.status["node_id"])


def test_reshare_lets_a_holder_bind_a_child_to_another_node(node, peer, guest, use):
    holder = guest("read,reshare", holder=peer.status["node_id"])
    link = child_of(holder, permissions=["read"], holder=node.status["node_id"])
    with node.client(remote=link) as third:
        assert third.nodes()["total"] == 0
    with pytest.raises(Denied):
        use(link).nodes()


def test_requests_count_against_every_ancestor(guest, use):
    top = guest("read", rate="5/day")
    first, second = use(child_of(top, rate="1000/s")), use(child_of(top, rate="1/day"))
    second.nodes()
    with pytest.raises(LimitExceeded, match="1/day"):
        second.nodes()
    first.nodes()
    first.nodes()
    for client in (first, top):
        with pytest.raises(LimitExceeded, match="5/day") as refusal:
            client.nodes()
        assert refusal.value.details["retry_after"] > 0


def test_a_rate_refills(registry, monkeypatch):
    issued, clock = tree.CapabilityTree(registry), [1000.0]
    monkeypatch.setattr(tree.time, "monotonic", lambda: clock[0])
    link = issued.issue(issued.root, issued.root, None, replace(READ, rate=Rate.parse("2/min")))
    for wait, allowed in ((0, 2), (30, 1), (3600, 2)):
        clock[0] += wait
        for _ in range(allowed):
            issued.charge(link)
        with pytest.raises(LimitExceeded):
            issued.charge(link)


@pytest.mark.parametrize("days_later, allowed", [(0, 1), (1, 3), (-400, 0)])
async def test_a_rate_outlasts_a_restart(registry, monkeypatch, days_later, allowed):
    issued = tree.CapabilityTree(registry)
    link = issued.issue(issued.root, issued.root, None, replace(READ, rate=Rate.parse("3/day")))
    child = issued.issue(link, link, None, READ)
    issued.charge(link)
    issued.charge(child)
    await issued.save()
    monkeypatch.setattr(tree, "now", lambda: now() + days_later * DAY)
    reloaded = tree.CapabilityTree(registry)
    for _ in range(allowed):
        reloaded.charge(reloaded.get(child.id))
    with pytest.raises(LimitExceeded) as refusal:
        reloaded.charge(reloaded.get(child.id))
    assert 0 < refusal.value.details["retry_after"] <= 8 * 3600


async def test_an_expiry_once_seen_outlasts_a_clock_set_back(registry, monkeypatch):
    issued, terms = tree.CapabilityTree(registry), replace(READ, expires_at=100)
    parent = issued.issue(issued.root, issued.root, None, terms)
    child = issued.issue(parent, parent, None, terms)
    monkeypatch.setattr(tree, "now", lambda: 99)
    assert issued.status(child) == "active"
    monkeypatch.setattr(tree, "now", lambda: 100)
    assert issued.status(child) == "expired"
    await issued.save()
    monkeypatch.setattr(tree, "now", lambda: 99)
    reloaded = tree.CapabilityTree(registry)
    assert [reloaded.status(reloaded.get(each.id)) for each in (parent, child)] == ["expired"] * 2


def test_links_and_revocations_survive_a_crash_and_unknown_restrictions_deny(new_node, use):
    node = new_node()
    node.listen()
    kept, revoked, *newer = (node.share(permissions=["read"]) for _ in range(5))
    below_newer = child_of(use(newer[0]))
    node.run("cap", "revoke", revoked)
    node.kill()
    with closing(sqlite3.connect(node.home / "node.sqlite")) as db, db:
        changes = (("$.weekdays", [1]), ("$.scope.layers", ["org"]), ("$.rate", [1, 2, 3]))
        for link, (path, value) in zip(newer, changes, strict=True):
            sql = "UPDATE capabilities SET terms = json_set(terms, ?, json(?)) WHERE id = ?"
            db.execute(sql, (path, json.dumps(value), Link.parse(link).token.capability))
    node.start()
    assert use(kept).nodes()["total"] == 0
    with pytest.raises(Denied, match="revoked"):
        use(revoked).nodes()
    for link in (*newer, below_newer):
        with pytest.raises(Denied, match="does not know"):
            use(link).nodes()


def test_a_space_dropped_and_made_again_revives_no_link(node, owner, guest, use):
    holder = guest("read,write")
    id_ = holder.call("cap.inspect")["id"]
    owner.call("space.drop", name=node.space)
    owner.create("note", {"name": "new"})
    for client in (holder, use(owner.call("cap.export", ref=id_)["link"], space=node.space)):
        for operation in ("query.nodes", "cap.attenuate"):
            with pytest.raises(Denied):
                client.call(operation)
    assert owner.call("cap.inspect", ref=id_)["status"] == "orphaned"


def test_a_link_to_all_spaces_narrows_to_one(node, owner, use):
    owner.create("note", {"name": "a"})
    link = node.share(permissions=["read", "write"], all_spaces=True)
    child = use(child_of(use(link, space=node.space)))
    assert [space["name"] for space in child.call("space.list")["items"]] == [node.space]
    assert child.get("a")["space"] == node.space
    with pytest.raises(NotFound):
        use(link, space="not-yet").create("note", {"name": "b"})


def test_the_daemon_obeys_only_its_local_owner(node, owner, use):
    everything = owner.call("cap.attenuate", permissions=PERMISSIONS, all_spaces=True)["id"]
    for client in (node.client(cap=everything), use(owner.call("cap.export", ref=everything)["link"])):
        with client, pytest.raises(Denied, match="local owner"):
            client.call("daemon.stop")


def test_dialling_out_needs_peers(node, peer):
    link = node.share(permissions=["read"])
    with peer.client() as other:
        without, with_ = (other.call("cap.attenuate", permissions=[p])["id"] for p in ("read", "peers"))
    with peer.client(remote=link, cap=without) as confined, pytest.raises(Denied, match="'peers'"):
        confined.nodes()
    with peer.client(remote=link, cap=with_) as trusted:
        assert trusted.nodes()["total"] == 0
