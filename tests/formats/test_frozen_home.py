"""What a released xm stored opens whole. The archives here are never made again.

Each holds a home that exists only for this test, and `expected.json`: its links, and its answers.
"""

import json
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from nodes import Node

import xm
from xm.node.core.capabilities.tree import CapabilityTree
from xm.node.core.registry import MIGRATIONS, Registry
from xm.store.journal.database import open_database


def keeps(old, new):
    """Later releases may add keys."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and keeps(old[key], new[key]) for key in old)
    if isinstance(old, list):
        return isinstance(new, list) and len(old) == len(new) and all(map(keeps, old, new))
    return old == new


@pytest.fixture(scope="module", params=sorted(Path(__file__).parent.glob("*.tar.gz")), ids=lambda p: p.name)
def frozen(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("frozen")
    with tarfile.open(request.param) as archive:
        for member in archive:
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    node = Node(folder / "home")
    address = node.listen()["advertise"]
    expected = json.loads((folder / "expected.json").read_text())
    # An address is only a hint; the token is what was handed out.
    expected["links"] = {
        name: f"ocapn://tcp-tls/{address}/s/{token}" for name, token in expected["tokens"].items()
    }
    yield node, expected
    node.stop()


def test_the_owner_and_the_holders_get_the_answers_that_they_got(frozen, peer):
    node, expected = frozen
    assert node.status["node_id"] == expected["node_id"]
    for call in expected["calls"]:
        link = expected["links"].get(call["link"])
        with peer.client(remote=link) if link else node.client() as client:
            result = client.call(call["operation"], **call["arguments"])
        if call["operation"] == "cap.list" and not link:
            for added in ("conversations", "relay"):  # the root has every permission
                result["items"][0]["permissions"].remove(added)
        if call["operation"] == "query.nodes" and "type" not in call["arguments"]:
            records = [
                each for each in result["items"] if each["type"] != "text"
            ]  # that release left texts out
            result |= {"items": records, "total": result["total"] - len(result["items"]) + len(records)}
        assert keeps(call["result"], result), (call, result)


async def test_a_registry_of_format_3_keeps_its_capabilities_and_starts_with_full_shares(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.gz")) as archive:
        (tmp_path / "node.sqlite").write_bytes(archive.extractfile("home/node.sqlite").read())
    with closing(open_database(tmp_path / "node.sqlite", MIGRATIONS[:3])) as db:
        limited = "json_set(terms, '$.rate', json('[1, 86400]'), '$.scope', json('{}'))"
        db.execute(f"UPDATE capabilities SET terms = {limited}")
        before = db.execute("SELECT * FROM capabilities").fetchall()
    with closing(Registry(tmp_path)) as registry:
        assert registry.execute("SELECT * FROM capabilities") == [(*row, 0, 0) for row in before]
        issued = CapabilityTree(registry)
        issued.charge(issued.get(before[0][0]))
        await issued.save()
        reloaded = CapabilityTree(registry)
        with pytest.raises(xm.LimitExceeded):
            reloaded.charge(reloaded.get(before[0][0]))


def test_a_revoked_link_stays_revoked(frozen, peer):
    with pytest.raises(xm.Denied, match="revoked"):
        peer.client(remote=frozen[1]["links"]["revoked"]).nodes()


def test_keys_receipts_and_proposals_still_work(frozen):
    node, expected = frozen
    with node.client() as client:
        bo = client.get("Bo")
        assert client.create("Person", {"name": " BO "}, dry_run=True)["id"] == bo["id"]
        assert (
            client.create("Person", {"name": "Bo"}, idempotency_key="once")["updated_at"] == bo["created_at"]
        )
        assert client.call("proposal.list")["items"][0]["changes"][0]["diff"] == expected["proposed"]
        for call in expected.get("repeats", ()):
            assert client.call(call["operation"], **call["arguments"])["id"] == call["id"]


def test_a_link_shows_nothing_that_came_after_it(frozen, peer):
    """After the links were made, format 3 got new link types, and a rolled-back field and type again."""
    expected = frozen[1]
    for name in expected["links"].keys() & {"reader", "child", "field", "type"}:
        with peer.client(remote=expected["links"][name]) as client:
            assert "secret" not in str(client.nodes("Person" if name == "field" else None))
            if name != "field":
                assert not {link["type"] for link in client.links()["items"]} & {"sues", "Rival", "owes"}
