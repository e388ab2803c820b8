import json
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import GetOp, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore
from nodes import wait_for

import xm
from xm.adapters.langgraph import XmStore

ADA = ("users", "ada")
# In minutes.
AN_INSTANT = 1e-6


@pytest.fixture
def store(owner):
    return XmStore(owner)


def keys(items):
    return [item.key for item in items]


class Turn(TypedDict):
    said: str
    known: list[str]


def test_a_graph_recalls_in_one_run_what_it_stored_in_another(store, run):
    def listen(turn: Turn, runtime: Runtime):
        found = runtime.store.search(ADA, query=turn["said"], limit=1)
        runtime.store.put(ADA, turn["said"], {"text": turn["said"]})
        return {"known": [item.value["text"] for item in found]}

    async def listen_async(turn: Turn, runtime: Runtime):
        return {"known": keys(await runtime.store.asearch(ADA, query=turn["said"], limit=1))}

    def graph(step):
        return StateGraph(Turn).add_node("step", step).add_edge(START, "step").compile(store=store)

    assert graph(listen).invoke({"said": "I live in Oslo"})["known"] == []
    graph(listen).invoke({"said": "I drink tea"})
    assert graph(listen).invoke({"said": "Which tea?"})["known"] == ["I drink tea"]
    assert run(graph(listen_async).ainvoke({"said": "Oslo"}))["known"] == ["I live in Oslo"]


@pytest.mark.parametrize(
    "value",
    [
        {},
        {"b": None, "a": [None, {"z": None, "y": {}}]},
        {"name": "x", "Name": "y", " name ": "z", "": 1, "a.b": 2, "$eq": 3, "k" * 500: 4},
        {"numbers": [1, 1.0, True, "1", 10**40, -0.0, float("inf")]},
        {"text": ' \0 "\\u0041 \ud83d ß 😀\n'},
        {"deep": json.loads("[" * 40 + "]" * 40)},
        {str(n): n for n in range(2_000)},
    ],
    ids=["empty", "nulls", "keys", "numbers", "text", "deep", "wide"],
)
def test_a_value_replaces_the_last_and_comes_back_exactly(store, value):
    store.put(ADA, "k", {"earlier": "value"})
    store.put(ADA, "k", value)
    assert repr(store.get(ADA, "k").value) == repr(store.search(ADA)[0].value) == repr(value)


def test_keys_and_labels_differ_by_every_character(store):
    words = ["a", "A", " a", "a ", "ß", "ss", "é", "e\u0301", "a/b", "a,b", '"', "*", "\ud83d", "x" * 300]
    places = [(("n", word), "k") for word in words] + [(("n",), word) for word in [*words, "", "a.b", "\0"]]
    store.batch([PutOp(*place, {"n": n}) for n, place in enumerate(places)])
    found = store.batch([GetOp(*place) for place in places])
    assert [(each.namespace, each.key, each.value["n"]) for each in found] == [
        (*place, n) for n, place in enumerate(places)
    ]
    assert [[each.value["n"] for each in store.search(("n", word))] for word in words] == [
        [n] for n in range(len(words))
    ]


def test_an_overwrite_keeps_the_time_of_creation(store):
    store.put(ADA, "k", {"a": 1})
    first = store.get(ADA, "k")
    store.put(ADA, "k", {"a": 1})
    second = store.get(ADA, "k")
    assert first.updated_at == first.created_at == second.created_at < second.updated_at


def test_a_batch_reads_first_and_writes_all_or_nothing(store):
    ops = [PutOp(ADA, "absent", None), PutOp(ADA, "k", {"n": 1}), GetOp(ADA, "k"), PutOp(ADA, "k", {"n": 2})]
    assert store.batch(iter([*ops, SearchOp(ADA)])) == [None, None, None, None, []]
    with pytest.raises(xm.LimitExceeded):
        store.batch([PutOp(ADA, "k", None), PutOp(ADA, "large", {"text": "x " * 600_000})])
    with pytest.raises(TypeError):
        store.batch([PutOp(ADA, "k", None), PutOp(ADA, "no JSON", {"a": object()})])
    assert [each.value for each in store.search(())] == [{"n": 2}]


def test_puts_of_one_key_at_once_leave_one_item(store, owner):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: store.put(ADA, "k", {str(n): n}), range(24)))
    assert owner.nodes()["total"] == 1 and len(store.get(ADA, "k").value) == 1


def test_a_get_is_one_look_up_by_name(store, owner, monkeypatch):
    store.put(ADA, "k", {"a": 1})
    called, call = [], owner.call
    monkeypatch.setattr(owner, "call", lambda name, **given: called.append(name) or call(name, **given))
    assert store.get(ADA, "k") and not store.get(ADA, "other")
    assert called == ["node.get", "node.get"]


def test_a_query_ranks_the_matches_before_the_rest(store):
    store.put(ADA, "city", {"text": "Lives in Oslo", "sure": True})
    store.put(ADA, "weak", {"text": "Once had tea in a station", "sure": False})
    store.put(ADA, "best", {"text": "Likes green tea", "sure": True})
    store.put(("users", "bo"), "other", {"text": "Likes green tea"})
    store.put(ADA[::-1], "reversed", {"text": "Likes green tea"})
    best, weak, city = store.search(ADA, query="green tea")
    assert keys([best, weak, city]) == ["best", "weak", "city"]
    assert best.score > weak.score and city.score is None
    assert keys(store.search(ADA, query="green tea", offset=1, limit=1)) == ["weak"]
    assert keys(store.search(ADA, query="green tea", filter={"sure": True})) == ["best", "city"]
    assert keys(store.search(ADA, query="green tea " * 2_000, limit=1)) == ["best"]
    assert len(store.search(ADA, query="?")) == 3 and store.search(ADA, query="tea", limit=0) == []


def test_only_indexed_fields_are_searched(store, owner):
    store.put(ADA, "none", {"text": "zebra"})
    store.put(ADA, "none", {"text": "zebra"}, index=False)
    store.put(ADA, "some", {"pets": [{"kind": "otter"}], "text": "zebra"}, index=["pets[*].kind"])
    assert [each.score for each in store.search(ADA, query="zebra")] == [None, None]
    assert [each.key for each in store.search(ADA, query="otter") if each.score] == ["some"]
    assert owner.search("zebra")["items"] == []


def test_a_range_passes_over_what_it_cannot_compare(store):
    values = {"number": 5, "date": "2030-02-01", "null": None, "list": [9]}
    store.batch([PutOp(ADA, key, {"v": value}) for key, value in values.items()])
    assert keys(store.search(ADA, filter={"v": {"$gt": 1}})) == ["number"]
    assert keys(store.search(ADA, filter={"v": {"$gte": "2030-01-01"}})) == ["date"]
    with pytest.raises(ValueError, match="no operator"):
        store.search(("empty",), filter={"v": {"$near": 1}})


def test_a_search_goes_on_past_the_first_page(store):
    store.batch([PutOp(ADA, str(n), {"n": n}, index=False) for n in range(1_005)])
    assert keys(store.search(ADA, filter={"n": {"$gt": 1_001}}, offset=1)) == ["1003", "1004"]


def test_an_expired_item_is_read_by_nothing_and_can_be_swept(store, owner):
    store.put(ADA, "brief", {"text": "tea"}, ttl=AN_INSTANT)
    wait_for(lambda: store.get(ADA, "brief", refresh_ttl=False) is None)
    assert store.search(ADA) == store.search(ADA, query="tea") == store.list_namespaces() == []
    store.put(ADA, "revived", {"text": "tea"}, ttl=AN_INSTANT)
    store.put(ADA, "revived", {"text": "tea"})
    assert store.sweep_ttl() == 1
    assert keys(store.search(ADA)) == ["revived"] and owner.nodes()["total"] == 1


def test_a_read_renews_a_lifetime_unless_told_not_to(owner, holder):
    def end():
        return datetime.fromisoformat(owner.nodes()["items"][0]["expires_at"])

    store = XmStore(owner, ttl={"default_ttl": 60})
    store.put(ADA, "k", {"a": 1})
    first, item = end(), store.get(ADA, "k", refresh_ttl=False)
    assert round((first - item.created_at).total_seconds()) == 3_600
    assert XmStore(holder("read")).get(ADA, "k") == item and end() == first
    store.get(ADA, "k")
    second = end()
    assert store.search(ADA) == [item] and first < second < end()


def test_a_renewal_leaves_a_later_put_alone(store, owner, connect, node, monkeypatch):
    store.put(ADA, "k", {"n": 1}, ttl=60)
    apply = owner.apply

    def overtaken(changes):
        XmStore(connect(node)).put(ADA, "k", {"n": 2})
        return apply(changes)

    monkeypatch.setattr(owner, "apply", overtaken)
    assert store.get(ADA, "k").value == {"n": 1}
    assert "expires_at" not in owner.nodes()["items"][0]


def test_each_user_can_have_a_space(owner, node):
    store = XmStore(owner, space=lambda labels: f"{node.space}/{labels[1]}" if labels[1:] else None)
    store.batch([PutOp(each, "k", {"text": "tea"}) for each in (ADA, ("users", "bo"), ("shared",))])
    assert store.list_namespaces(prefix=ADA) == [ADA] and store.list_namespaces() == [("shared",)]
    owner.drop_space(f"{node.space}/ada")
    assert store.search(ADA, query="tea") == [] and store.get(("users", "bo"), "k")


def test_a_space_that_does_not_exist_yet_is_empty(node, connect):
    store = XmStore(connect(node, space=f"{node.space}-new"))
    assert store.get(ADA, "k") is None
    assert store.search(ADA, query="tea") == store.list_namespaces() == []


def test_a_refusal_reaches_the_caller(holder, memory):
    with pytest.raises(xm.Denied):
        XmStore(holder("read")).put(ADA, "k", {})
    with pytest.raises(TypeError, match=r"xm\.connect\(\)"):
        XmStore(memory)


@pytest.mark.parametrize("seed", range(3))
def test_it_answers_as_the_store_of_langgraph_does(store, seed):
    chance, model = random.Random(seed), InMemoryStore()
    pick = chance.choice
    values = [None, 1, 1.0, True, "1", "a", "A", [], [1], ["a", 1], {}, {"x": 1}, {"x": 1, "y": None}]

    def labels(least, *more):
        return tuple(pick(["a", "A", "b", *more]) for _ in range(chance.randint(least, 3)))

    def plain(item):
        return item and repr((item.namespace, item.key, item.value))

    for _ in range(150):
        namespace, key = labels(1)[: pick([1, 2, 3])], pick(["k", "K", " k"])
        page = {"limit": pick([0, 1, 3, 99]), "offset": pick([0, 0, 1, 2])}
        action = pick(["put", "put", "put", "delete", "get", "search", "search", "list"])
        if action == "put":
            value = {"n": chance.randint(0, 4)} | pick([{}, {"v": pick(values)}, {"v": pick(values)}])
            for each in (store, model):
                each.put(namespace, key, value)
        elif action == "delete":
            for each in (store, model):
                each.delete(namespace, key)
        elif action == "get":
            assert plain(store.get(namespace, key)) == plain(model.get(namespace, key))
        elif action == "search":
            equal = {"v": pick([pick(values), {pick(["$eq", "$ne"]): pick(values)}])}
            within = {"n": {pick(["$gt", "$gte"]): pick([0, 1, "2"]), pick(["$lt", "$lte"]): 3}}
            asked = {"filter": pick([None, equal, within, equal | within]), "query": pick([None, "n 2"])}
            prefix = namespace[: pick([0, 1, 2])]
            # LangGraph promises no order, so pages are held against the store's own whole answer.
            ours, theirs = (list(map(plain, s.search(prefix, limit=999, **asked))) for s in (store, model))
            assert sorted(ours) == sorted(theirs)
            paged = store.search(prefix, **page, **asked)
            assert list(map(plain, paged)) == ours[page["offset"] :][: page["limit"]]
        else:
            # InMemoryStore goes on listing a namespace that was emptied, or only asked about.
            fresh = InMemoryStore()
            fresh.batch([PutOp(each.namespace, each.key, {}) for each in model.search((), limit=999)])
            asked = {"prefix": labels(0, "*")[:2], "suffix": labels(0, "*")[: pick([0, 1, 2])], **page}
            asked["max_depth"] = pick([None, 1, 2])
            assert store.list_namespaces(**asked) == fresh.list_namespaces(**asked)
