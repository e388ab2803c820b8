import json
import random
from types import SimpleNamespace

import pytest

from xm.errors import InvalidInput, LimitExceeded
from xm.store.journal.catalog import Catalog
from xm.store.read.filters import facets_of

from .memories import contents, found, note

TRIPS = {
    "oslo": {"meta": {"topic": "travel", "days": 3.0}, "tags": ["cold", "work"], "on": "2024-03-05"},
    "lima": {"meta": {"topic": "travel", "days": 14}, "tags": ["warm"], "on": "2024-06-01T18:00:00Z"},
    "desk": {"meta": {"topic": "work"}, "legs": [{"by": "train"}, {"by": "bus"}]},
}
CASES = {
    "meta.topic=travel": {"oslo", "lima"},
    "meta.topic!=travel": {"desk"},
    "meta.days=3": {"oslo"},
    "meta.days>3": {"lima"},
    "meta.days <= 14": {"oslo", "lima"},
    "tags=work": {"oslo"},
    "tags in warm,cold": {"oslo", "lima"},
    "tags not in warm, cold": {"desk"},
    "legs.by=bus": {"desk"},
    "on<=2024-06-01": {"oslo", "lima"},
    "on>2024-03-05": {"lima"},
    "meta.days exists": {"oslo", "lima"},
    "tags missing": {"desk"},
    "meta.topic contains rave": {"oslo", "lima"},
    "legs.by icontains RAI": {"desk"},
    "legs.by contains RAI": set(),
    "nothing=here": set(),
}


@pytest.fixture
def node(shared_node, new_space):
    return new_space(shared_node)


def test_a_filter_means_the_same_to_every_command(node, client):
    for name, values in TRIPS.items():
        client.create("trip", {"name": name, **values})
    for text, wanted in CASES.items():
        assert set(contents(node.json("query", "nodes", "--filter", text))) == wanted, text
        assert set(contents(node.json("search", "trip", "--filter", text))) == wanted, text
    both = ("--filter", "meta.days>1", "--filter", "meta.days<5")
    assert contents(node.json("context", "trip", *both)) == contents(node.json("context", *both)) == ["oslo"]
    assert contents({"items": node.json("ask", "Which trip?", *both)["evidence"]}) == ["oslo"]
    assert "KEY=VALUE" in node.error(2, "search", "trip", "--filter", "tags")


def test_filters_apply_before_the_best_are_cut_and_follow_changes(client):
    note(client, *(f"kettle {n}" for n in range(40)))
    long = "Nothing to see here. " * 120 + "The kettle is broken."
    report = client.create("report", {"content": long, "state": "open"})
    assert found(client, "kettle", types=["report", "other"], limit=1) == [long]
    assert found(client, "kettle", filters={"state": "open"}, limit=1) == [long]
    assert client.search("kettle", filters={"state": {"ne": "open"}})["total"] == 40
    client.update(report["id"], {"state": "closed"})
    assert found(client, "kettle", filters={"state": "open"}) == []
    (change,) = client.search("open", pools=["transitions"], filters={"state": "closed"})["items"]
    assert change["transition"]["from"] == "open"


def test_declared_fields_are_compared_as_their_types(client):
    fields = {"name": {"type": "str"}, "price": {"type": "float"}, "due": {"type": "date"}}
    client.call(
        "schema.apply", text=json.dumps({"objects": {"Item": {"fields": fields, "primary_key": ["name"]}}})
    )
    client.create("Item", {"name": "Lamp", "price": 20, "due": "2024-03-05"})
    for filters in ({"name": "LAMP"}, {"price": "20.00"}, {"due": "5 March 2024"}, {"price": {"lt": 20.5}}):
        assert found(client, "item", filters=filters) == contents(client.nodes("Item", filters)) == ["Lamp"]
    for filters, cause in (
        ({"colour": "red"}, "no field"),
        ({"price": {"gt": "cheap"}}, "a number or a time"),
        ({"price": {"gt": 1, "near": 2}}, "no operator"),
        ({"price": {"$regex": "2"}}, "no operator"),
        ({"due": {"gt": 2020}}, "is a date"),
        ("price=2", "takes an object"),
        ({"price": {"in": 2}}, "takes a list"),
    ):
        with pytest.raises(InvalidInput, match=cause):
            client.search("item", types=["Item"], filters=filters)


def test_filters_combine_with_and_or_and_not(client):
    for name, values in TRIPS.items():
        client.create("trip", {"name": name, **values})
    warm, travel, work = {"tags": "warm"}, {"meta.topic": "travel"}, {"meta.topic": "work"}
    for filters, wanted in [
        ({"OR": [warm, work]}, {"lima", "desk"}),
        ({"$or": [warm | work, {"name": "oslo"}]}, {"oslo"}),
        ({"AND": [travel, {"NOT": [warm, work]}]}, {"oslo"}),
        ({"OR": []}, set()),
    ]:
        assert (
            set(found(client, "trip", filters=filters))
            == set(contents(client.nodes(None, filters)))
            == wanted
        )
    with pytest.raises(InvalidInput, match="takes a list of filters"):
        client.nodes(None, {"OR": warm})
    for _ in range(9):
        warm = {"NOT": [warm]}
    for filters in (warm, {"OR": [work] * 1_001}):
        with pytest.raises(LimitExceeded):
            client.nodes(None, filters)


def test_a_path_that_no_filter_can_name_has_no_facets():
    record = SimpleNamespace(type="note", fields={"v": {"k" * 100_000: list(range(1_000))}})
    assert len(list(facets_of(Catalog(), record))) == 2


def test_the_metadata_of_imported_mem0_memories_can_be_filtered(node, tmp_path):
    memories = [{"id": t, "memory": f"Likes {t}", "metadata": {"topic": t}} for t in ("travel", "tea")]
    (file := tmp_path / "mem0.json").write_text(json.dumps({"results": memories}))
    node.run("import", file)
    for command in (("query", "nodes"), ("search", "likes")):
        (item,) = node.json(*command, "--filter", "metadata.topic=travel")["items"]
        assert item["properties"]["memory"] == "Likes travel"


def test_search_and_listing_agree_on_random_records_and_filters(client):
    rng, paths = random.Random(1), ("a", "b", "a.b", "a.a", "b.a.b")

    def value(depth):
        simple = rng.choice([1, 2, 2.5, "1", "x", "X", True, "2024-03-05", "2024-03-05T10:00Z"])
        kind = rng.choice(["simple", "simple", "list", "object"]) if depth else "simple"
        if kind == "list":
            return [value(depth - 1) for _ in range(rng.randrange(3))]
        return {name: value(depth - 1) for name in "ab" if rng.random() < 0.7} if kind == "object" else simple

    values = ({"name": f"r{n}", "a": value(2), "b": value(2)} for n in range(60))
    client.apply([{"op": "put", "type": "thing", "values": each} for each in values])
    sizes = set()
    for _ in range(120):
        bound = {rng.choice(["gt", "gte", "lt", "lte"]): rng.choice([1, 2, "2024-03-05"])}
        wanted = [value(0), {"ne": value(1)}, {"in": [value(0), value(0)]}, {"exists": rng.random() < 0.5}]
        wanted.append({rng.choice(["contains", "icontains"]): rng.choice(["x", "03"])})
        filters = {rng.choice(paths): rng.choice([*wanted, bound]) for _ in range(rng.randint(1, 2))}
        if group := rng.choice(["AND", "OR", "NOT", None, None]):
            filters = {group: [filters, {rng.choice(paths): rng.choice(wanted)}]}
        listed = set(contents(client.nodes(filters=filters)))
        assert set(found(client, "thing", filters=filters)) == listed, filters
        sizes.add(len(listed))
    assert len(sizes) > 15
