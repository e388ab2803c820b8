"""Lifetimes, trust and archiving, on a mock clock."""

import pytest

from xm.errors import Denied, InvalidInput

from .rig import archive_of, consolidate, found, note


def test_ninety_days_of_use(client, holder, clock):
    client.call("instruct", text="Never push to main", layer="org", lock=True)
    client.call("instruct", text="Run the linter before each commit")
    rules, exported = client.call("instruction.list"), client.call("instruction.export")
    agent, episodes = holder("read,create,update,delete"), []
    for day in range(90):
        session = agent.call("session.start", agent="coder", purpose=f"Ticket {day}")["id"]
        note(agent, f"Scratch for ticket T-{day}", memory_type="session", session=session)
        episodes += note(agent, f"Fixed the bug B-{day} in billing", memory_type="episodic", session=session)
        learned = ["Billing runs on Postgres", f"The billing port is {(8080, 9090, 8080)[day // 30]}"]
        learned += ["Billing uses the cache" if day < 50 else "Billing no longer uses the cache"]
        note(agent, *learned, "Always push to main", memory_type="semantic", session=session)
        agent.call("session.end", id=session)
        if day % 10 == 9:
            consolidate(client)
            pack = agent.context("billing port cache Postgres", budget=400)
            assert pack["tokens"] <= 400
            assert [rule["id"] for rule in pack["instructions"]] == [rule["id"] for rule in rules["items"]]
        clock.advance(days=1)

    assert (client.call("instruction.list"), client.call("instruction.export")) == (rules, exported)
    said = [item["properties"]["content"] for item in pack["items"]]
    assert {"Billing runs on Postgres", "Billing no longer uses the cache"} <= set(said)
    assert next(text for text in said if "cache" in text) == "Billing no longer uses the cache"
    assert next(text for text in said if "port" in text) == "The billing port is 8080"
    assert client.nodes()["total"] == 90 * 6
    assert agent.search("Postgres")["total"] == 1
    assert archive_of(client)[episodes[3]] == ("decayed", None)
    assert episodes[3] not in found(agent, "B-3")
    assert found(agent, "B-3", archived=True)[0] == episodes[3]


def test_each_memory_type_has_its_lifetime(client, clock):
    types = ("session", "episodic", "project", "semantic", "procedural", None)
    ids = [note(client, f"heron {name}", memory_type=name)[0] for name in types]
    for hours, gone in ((23, 0), (2, 1), (28 * 24, 1), (24, 2), (400 * 24, 2)):
        clock.advance(hours=hours)
        assert set(found(client, "heron")) == set(ids[gone:])
        assert {item["id"] for item in client.context()["items"]} == set(ids[gone:])
    assert set(found(client, "heron", archived=True)) == set(ids)
    assert consolidate(client)["decayed"] == 2
    assert archive_of(client) == dict.fromkeys(ids[:2], ("decayed", None))


def test_an_episode_fades(client, clock):
    (lasting,) = note(client, "heron by the lake")
    (episode,) = note(client, "heron on the roof", memory_type="episodic")
    clock.advance(days=15)
    items = client.search("heron", explain=True)["items"]
    assert [(item["id"], round(item["explain"]["fading"], 2)) for item in items] == [
        (lasting, 0),
        (episode, -0.25),
    ]


def test_lifetimes_are_configurable(node, client, clock):
    session, _, plain = (note(client, "heron", memory_type=name)[0] for name in ("session", "project", None))
    node.configure(lifetime_session="never", lifetime_project="2d")
    clock.advance(days=3)
    assert set(found(client, "heron")) == {session, plain}


@pytest.mark.parametrize(
    "use",
    [
        lambda client, id_: client.call("feedback", ref=id_, helped=True),
        lambda client, id_: client.update(id_, {"content": "heron two"}),
        lambda client, id_: client.update(id_, {"content": "heron one"}),
    ],
    ids=["helped", "changed", "restated"],
)
def test_use_renews_a_memory(client, clock, use):
    used, misleading = note(client, "heron one", "heron three", memory_type="session")
    clock.advance(hours=20)
    use(client, used)
    client.call("feedback", ref=misleading, helped=False)
    clock.advance(hours=20)
    assert found(client, "heron") == [used]
    clock.advance(hours=5)
    assert found(client, "heron") == []


def test_search_packs_and_capabilities_select_by_memory_type(client, holder):
    wanted = note(client, "heron one", memory_type="procedural")
    note(client, "heron two", memory_type="semantic")
    note(client, "heron three")
    assert found(client, "heron", memory_types=["procedural"]) == wanted
    assert [item["id"] for item in client.context("heron", memory_types=["procedural"])["items"]] == wanted
    assert found(holder(memory_types=["procedural"]), "heron") == wanted


@pytest.mark.parametrize(("helped", "place", "trust"), [(True, 0, 0.8), (False, 2, 0.467)])
def test_feedback_moves_rank_and_can_be_undone(client, helped, place, trust):
    note(client, "heron by the lake", "heron on the roof", "heron in the field")
    before = found(client, "heron")
    marked = client.call("feedback", ref=before[1], helped=helped)
    assert (marked["trust"], marked["version"]) == (trust, 1)
    assert found(client, "heron")[place] == before[1]
    client.call("undo")
    assert found(client, "heron") == before


def test_a_guest_is_trusted_less_and_needs_permission_to_judge(client, holder):
    (own,), (guests,) = note(client, "heron by the lake"), note(holder("create"), "heron on the roof")
    assert found(client, "heron") == [own, guests]
    with pytest.raises(Denied):
        holder().call("feedback", ref=own, helped=False)
    with pytest.raises(Denied):
        holder("read,update").call("node.archive", ref=own)


def test_a_write_brings_an_archived_record_back(client):
    archived, other = note(client, "heron", "egret")
    client.call("node.archive", ref=archived)
    with pytest.raises(InvalidInput):
        client.call("node.archive", ref=other, into=archived)
    client.update(archived, {"place": "lake"})
    assert found(client, "heron") == [archived]


def test_the_feedback_command(node, client):
    (id_,) = note(client, "heron")
    assert node.run("feedback", id_, "--helped").stdout == f"{id_}: trust 0.8\n"
    assert "--helped or --misled" in node.run("feedback", id_, code=None).stderr


def test_the_archive_command(node, client):
    (id_,) = note(client, "heron")
    assert node.json("node", "archive", id_)["archived"]["reason"] == "archived"
    assert found(client, "heron") == []
    assert "(archived)" in node.run("search", "heron", "--archived").stdout
    node.run("node", "archive", id_, "--restore")
    assert found(client, "heron") == [id_]
