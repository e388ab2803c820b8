"""Large backlogs and new narrow views are worked off in the background, by several processes."""

import json

import psutil
import pytest
from nodes import wait_for

from xm.store.worker.indexers import SHARED_FROM

COUNT = SHARED_FROM + 500
COUNTING = "SELECT (COUNT(*) AS ?n) { ?s xm:name ?name }"


def counted(client):
    return int(client.sparql(COUNTING)["results"]["bindings"][0]["n"]["value"])


def copies(node, suffix):
    return list(node.home.glob(f"spaces/*/derived/*/*.{suffix}*"))


@pytest.fixture
def large(new_node, connect):
    node, said = new_node().start(), []
    owner = connect(node, on_progress=said.append)
    values = ({"name": f"item{n}", "size": n, "secret": f"hush{n}"} for n in range(COUNT))
    owner.call("import", text="\n".join(json.dumps({"type": "item", "properties": each}) for each in values))
    return node, owner, said


def test_a_large_import_is_found_whole_with_what_changes_meanwhile(large):
    _, owner, said = large
    # A search starts the work, and says so while it waits.
    assert owner.search("item7")["items"][0]["properties"]["size"] == 7
    assert any("search is catching up" in each for each in said)
    owner.call(
        "import", text="\n".join(json.dumps({"type": "more", "properties": {"n": n}}) for n in range(COUNT))
    )
    owner.delete("item8")
    owner.update("item9", {"name": "renamed"})
    assert counted(owner) == COUNT - 1
    assert owner.call("doctor", wait=True)["spaces"][0]["passages"] == 2 * COUNT - 1
    assert [
        owner.search(word)["items"][0]["properties"]["size"] for word in ("renamed", f"item{COUNT - 1}")
    ] == [9, COUNT - 1]
    assert owner.search("item", filters={"size": {"gte": COUNT - 3}})["total"] == 3


def test_a_new_narrow_capability_gets_its_copies_unasked(large, connect):
    node, owner, _ = large
    owner.call("doctor", wait=True)
    made = owner.share("read,query", hide=["secret"])
    wait_for(lambda: len(copies(node, "graph")) == 2 and len(copies(node, "search-?")) >= 2)
    holder = connect(node, cap=made["id"])
    assert counted(holder) == COUNT and not holder.sparql("ASK { ?s xm:secret ?o }")["boolean"]
    assert holder.search("item7")["items"] and not holder.search("hush7")["items"]
    owner.revoke(owner.share("read,query", hide=["size"])["id"])
    assert counted(owner) == COUNT


def test_the_small_indexes_of_forty_capabilities_stay_until_those_end(node, owner, holder):
    names = [f"field{n}" for n in range(40)]
    owner.create("note", {"name": "tea"} | dict.fromkeys(names, "x"))
    clients = [holder("read", hide=[name]) for name in names]
    for client in clients:
        assert client.search("tea")["items"]
    space = next(each["id"] for each in owner.each(owner.spaces) if each["name"] == node.space)
    daemon = psutil.Process(node.status["pid"])

    def held():
        return sum(space in each.path and each.path.endswith(".search-2") for each in daemon.open_files())

    assert held() == 40
    for client in clients[1:]:
        owner.revoke(client.cap)
    clients[0].search("tea")
    wait_for(lambda: held() == len(list(node.home.glob(f"spaces/{space}/derived/*/*.search-2"))) == 1)
