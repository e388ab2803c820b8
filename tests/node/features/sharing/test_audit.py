from contextlib import closing, suppress

import pytest

from xm.errors import Denied, NotFound
from xm.node.core import audit
from xm.node.core.registry import Registry


def test_the_log_says_who_did_what_and_quotes_no_value(node, peer, staff, guest):
    holder = guest("read,update", name=node.space)
    holder.get("Ada")
    holder.update("Ada", {"city": "Rome"})
    with suppress(Denied):
        holder.delete("Ada")
    with suppress(NotFound):
        holder.get("Zed")
    entries = staff.call("audit", capability=node.space)["items"]
    assert [(entry["operation"], entry["outcome"]) for entry in entries] == [
        ("node.get", "not_found"),
        ("node.delete", "denied"),
        ("node.update", "ok"),
        ("node.get", "ok"),
    ]
    assert {(entry["node"], entry["capability_name"]) for entry in entries} == {
        (peer.status["node_id"], node.space)
    }
    assert entries[2]["detail"] == f"batch {staff.history('Ada')['items'][-1]['batch']}"
    assert not any(value in str(entries) for value in ("Ada", "Rome", "Zed"))


def test_a_holder_with_admin_sees_only_its_own_subtree(guest, use):
    top = guest("read,admin")
    child = use(top.call("cap.attenuate")["link"])
    top_id, child_id = (client.call("cap.inspect")["id"] for client in (top, child))
    assert {entry["capability"] for entry in top.call("audit")["items"]} == {top_id, child_id}
    assert {entry["capability"] for entry in child.call("audit")["items"]} == {child_id}
    with pytest.raises(Denied):
        guest("read").call("audit")


async def test_the_log_is_bounded_and_a_flood_pushes_out_only_its_own_kind(tmp_path, monkeypatch):
    monkeypatch.setattr(audit, "PARTITION_ENTRIES", 10)
    monkeypatch.setattr(audit, "MAX_ENTRIES", 25)
    with closing(Registry(tmp_path)) as registry:
        log = audit.Audit(registry)

        def add(kind, link, detail=None):
            log.add(audit.Event(kind, "node", link, kind, None, "ok", detail, link))

        for kind, link in (("changed", "quiet"), ("read", "loud"), ("read", "loud")):
            add(kind, link)
        for number in range(100):
            add("changed", "loud", str(number))
        entries, total = await log.read(None, None, 100, 0)
        assert total == 12
        assert [(entry["capability"], entry["count"]) for entry in entries[-2:]] == [
            ("loud", 2),
            ("quiet", 1),
        ]
        for number in range(100):
            add("read", str(number))
        assert (await log.read(None, None, 100, 0))[1] == 25


async def test_in_a_full_log_the_loudest_links_give_way(tmp_path, monkeypatch):
    monkeypatch.setattr(audit, "MAX_ENTRIES", 22)
    with closing(Registry(tmp_path)) as registry:
        for link, entries in ("quiet", 2), ("loud", 30), ("louder", 50):
            log = audit.Audit(registry)
            for number in range(entries):
                log.add(audit.Event("read", "node", link, "get", None, "ok", str(number), link))
            await log.flush()
        assert [(await log.read([link], None, 1, 0))[1] for link in ("quiet", "loud", "louder")] == [
            2,
            10,
            10,
        ]
        assert (await log.read(["louder"], None, 1, 0))[0][0]["detail"] == "49"
