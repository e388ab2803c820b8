import random
from contextlib import suppress

import pytest
from nodes import wait_for

import xm
from xm.store.rdf.replica import SMALL

COUNT = "SELECT (COUNT(*) AS ?k) (SUM(?n) AS ?sum) { ?s a xm:filler ; xm:n ?n }"
HISTORY = "SELECT * { GRAPH ?g { ?x rdf:predicate xm:v ; ?p ?o } }"


def counted(numbers):
    return [(str(len(numbers)), str(sum(numbers)))]


def change_something(client, dice):
    ids = [record["id"] for record in client.nodes("thing")["items"]]
    if len(ids) < 3:
        client.create("thing", {"v": "new"})
        return
    a, b = dice.choices(ids, k=2)
    with suppress(xm.NotFound, xm.Conflict):
        dice.choice(
            [
                lambda: client.update(a, {"v": dice.choice(["x", "y", None])}),
                lambda: client.link(a, b, "v"),
                lambda: client.link(a, b, "v"),
                lambda: client.unlink(a, b, "v"),
                lambda: client.delete(a),
                lambda: client.call("undo"),
            ]
        )()


@pytest.mark.parametrize("size", [1, SMALL], ids=["in memory", "on disk"])
def test_sparql_follows_every_change_as_listings_do(node, client, fill, select, size):
    fill(client, range(size))
    client.create("thing", {"v": "first"})
    dice = random.Random(size)
    for _ in range(80):
        change_something(client, dice)
        values = [(r["iri"], r["properties"].get("v")) for r in client.nodes("thing")["items"]]
        links = [
            (f"urn:xm:{e['source']['id']}", f"urn:xm:{e['target']['id']}") for e in client.links()["items"]
        ]
        assert select(client, "SELECT ?s ?o { ?s xm:v ?o }") == sorted(links + [v for v in values if v[1]])


def test_a_followed_history_equals_one_built_afresh(node, client, select):
    dice = random.Random(1)
    for _ in range(60):
        change_something(client, dice)
        followed = select(client, HISTORY)
    for worker in node.workers():
        worker.kill()
    assert select(client, HISTORY) == followed != []


def test_a_replica_moves_to_disk_and_keeps_one_checkpoint(node, client, fill, select):
    space_id = next(
        s["id"] for s in client.call("space.list", limit=10_000)["items"] if s["name"] == node.space
    )
    total = 0
    for more in (5, 4 * SMALL, 3, SMALL):
        fill(client, range(total, total := total + more))
        assert select(client, COUNT) == counted(range(total))
    wait_for(lambda: len(list(node.home.glob(f"spaces/{space_id}/derived/*/*.graph-1.*"))) == 1)


def without_tables(checkpoint):
    for table in checkpoint.glob("*.sst"):
        table.unlink()


def without_current(checkpoint):
    (checkpoint / "CURRENT").unlink()


def with_rotten_tables(checkpoint):
    for table in checkpoint.glob("*.sst"):
        data = table.read_bytes()
        if len(data) > 20_000:
            table.write_bytes(bytes(len(data) // 2) + data[len(data) // 2 :])


def test_a_checkpoint_is_caught_up_after_a_crash_and_replaced_when_damaged(new_node, fill, select):
    node = new_node().start()
    with node.client() as client:
        fill(client, range(SMALL))
        assert select(client, COUNT) == counted(range(SMALL))
        saved = list(node.home.glob("spaces/*/derived/*/*.graph-1.*"))
        client.delete(client.nodes(filters={"n": SMALL - 1})["items"][0]["id"])
        node.kill()
        node.start()
        assert select(client, COUNT) == counted(range(SMALL - 1))
        assert list(node.home.glob("spaces/*/derived/*/*.graph-1.*")) == saved

        for damage in (without_tables, without_current, with_rotten_tables):
            for worker in node.workers():
                worker.kill()
            (checkpoint,) = node.home.glob("spaces/*/derived/*/*.graph-1.*")
            damage(checkpoint)
            assert select(client, COUNT) == counted(range(SMALL - 1))
