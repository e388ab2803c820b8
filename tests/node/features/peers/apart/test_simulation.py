"""Three nodes write at random, through partitions, lost replies, wrong clocks and kills."""

import os
import random
from contextlib import suppress

import pytest

import xm

from .rig import PEOPLE, apart, state, together, unsent, values_in_history

EXACT = ("version", "at", "updated_at", "updated_by", "trust", "archived")
NAMES = ("Ada", "Bo", "Cy", "Di")
# `make faults` runs more.
SEEDS = range(int(os.environ.get("SIMULATIONS", "1")))


def write(rng, db, mark):
    """Returns the id of the record that now holds `mark`, if the write was of that kind."""
    records = db.nodes(limit=1000)["items"]
    one, other = (rng.choice(records) if records else None for _ in range(2))
    kind = rng.choice(
        ["person", "person", "note", *(["update"] * 3 + ["guarded", "link", "end"] if one else [])]
    )
    if kind == "person":
        return db.create("Person", {"name": rng.choice(NAMES), "town": mark})["id"]
    if kind == "note":
        return db.create("note", {"town": mark})["id"]
    if kind in ("update", "guarded"):
        return db.update(
            one["id"], {"town": mark}, expected_version=one["version"] if kind == "guarded" else None
        )["id"]
    if kind == "link":
        db.link(one["id"], other["id"], "knows")
    elif links := db.call("link.list", ref=one["id"])["items"][: rng.randrange(2)]:
        db.unlink(links[0]["source"]["id"], links[0]["target"]["id"], "knows")
    else:
        db.delete(one["id"])
    return None


def towns_of(node, id_):
    with suppress(xm.NotFound):
        yield from filter(None, values_in_history(node.db, id_, "town"))


def disturb(rng, node, away):
    trouble = rng.choice(["apart", "together", "together", "lose", "clock", "kill"])
    if trouble == "apart":
        apart(away)
    elif trouble == "together":
        if not away.line.replies_pass.is_set():
            away.line.cut()
        away.line.refusing = False
        with suppress(xm.Unreachable):
            together(away)
    elif trouble == "lose":
        away.line.replies_pass.clear()
    elif trouble == "clock":
        node.clock.advance(hours=rng.choice([-5000, -1, 0.01, 1, 5000]))
    else:
        node.kill()
        node.start()


@pytest.mark.parametrize("seed", SEEDS)
def test_all_end_alike_and_no_write_is_lost(house, home, clocks, seed):
    rng = random.Random(seed)
    home.db.call("schema.apply", text=PEOPLE)
    others = [house.device("laptop"), (house.device if seed % 2 else house.member)("phone")]
    nodes, acknowledged = [home, *others], {}
    for step in range(200):
        node = rng.choice(nodes)
        if rng.random() < 0.15:
            disturb(rng, node, rng.choice(others))
            continue
        # A sync may come between the read and the write.
        with suppress(xm.NotFound, xm.Conflict):
            if id_ := write(rng, node.db, mark := f"mark-{step}-"):
                acknowledged[mark] = node, id_
        if step % 20 == 0:
            node.db.search("mark")
            node.db.call("query.sparql", query="ASK { ?s ?p ?o }")
    apart(*others)
    together(*others)

    assert state(others[0].db, *EXACT) == state(home.db, *EXACT)
    assert state(others[1].db) == state(home.db)
    people = [each["properties"]["name"] for each in home.db.nodes("Person")["items"]]
    assert len(people) == len(set(people))
    set_aside = {node: str(unsent(node)) for node in others}
    assert "waiting" not in str(set_aside)
    history = " ".join(
        mark for id_ in {id_ for _, id_ in acknowledged.values()} for mark in towns_of(home, id_)
    )
    assert len(acknowledged) > 50
    for mark, (node, _) in acknowledged.items():
        assert (mark in history) != (mark in set_aside.get(node, "")), mark
    query = "SELECT ?s ?p ?o { ?s ?p ?o FILTER (?p IN (xm:town, xm:name, xm:knows)) } ORDER BY ?s ?p ?o"
    for node in others:
        assert node.db.call("query.sparql", query=query) == home.db.call("query.sparql", query=query)
        hits = [
            sorted(hit["id"] for hit in each.db.search("mark", limit=200)["items"]) for each in (node, home)
        ]
        assert hits[0] == hits[1]
        problems = node.json("doctor", code=None)["problems"]
        assert {each["check"] for each in problems} <= {"outbox"}
