"""Facts that a model reads from added messages."""

import pytest
from model_server import Held

import xm

from .replies import customer, known, link, reading, record

NUTS = "I am allergic to nuts"


def fact(text, id_="n1"):
    return record(id_, "fact", text, content=text)


def read(client, *messages, **options):
    added = client.add(list(messages), **options)
    for job in added["jobs"]:
        client.job(job, wait=True)
    return added["items"][0]["id"]


@pytest.fixture
def message(owner, server):
    nuts = record("n2", "entity", "nuts", name="nuts")
    server.will_say(reading(fact(NUTS), nuts, link("about", NUTS, source="n1", target="n2")))
    reply = {"role": "assistant", "content": "I will remember that"}
    return read(owner, NUTS, reply, metadata={"app": "food"}, session="s", expires="3d")


def test_a_fact_points_to_its_message_and_shares_its_terms(owner, server, message):
    (found,) = owner.nodes("fact", {"metadata.app": "food"}, in_session="s")["items"]
    assert found["expires_at"] == owner.get(message)["expires_at"]
    assert [each["target"]["id"] for each in owner.links(found["id"], type="distilled-from")["items"]] == [
        message
    ]
    assert owner.history(found["id"])["items"][0]["source"] == NUTS
    assert [request.payload["text"] for request in server.requests] == [NUTS]
    assert owner.nodes("text")["total"] == 0


def test_add_waits_for_no_model_and_asks_it_once(owner, server):
    server.will_say(held := Held(reading(fact(NUTS))))
    (job,) = owner.add(NUTS, session="s")["jobs"]
    assert held.asked.wait(60) and owner.search("nuts")["total"] == 1
    assert owner.add([NUTS, {"role": "assistant", "content": "Noted"}], session="s")["jobs"] == []
    assert owner.add("I like tea", extract=False)["jobs"] == []
    held.release()
    assert owner.job(job, wait=True)["changes"][0]["type"] == "fact"


def test_a_message_that_is_deleted_while_it_is_read_leaves_no_fact(owner, server):
    server.will_say(held := Held(reading(fact(NUTS))))
    added = owner.add(NUTS)
    assert held.asked.wait(60)
    owner.delete(added["items"][0]["id"])
    held.release()
    with pytest.raises(xm.NotFound):
        owner.job(added["jobs"][0], wait=True)
    assert owner.nodes()["total"] == 0


def test_a_fact_is_deleted_with_the_last_of_its_messages_and_comes_back_with_it(owner, server, message):
    text = "I am allergic to nuts and figs"
    server.will_say(lambda request: reading(fact(text, known(request, NUTS))))
    later = read(owner, text)
    assert "food" not in str(server.requests[0].payload)
    owner.delete(message)
    (kept,) = owner.nodes("fact")["items"]
    assert kept["properties"]["content"] == text and "expires_at" not in kept
    deleted = owner.delete_all({"role": "user"})
    assert (deleted["count"], deleted["facts"], owner.nodes("fact")["total"]) == (1, 1, 0)
    owner.undo(deleted["batch"])
    assert owner.get(later) and owner.get(kept["id"])


def test_a_purged_message_leaves_none_of_its_words(node, owner, message):
    owner.search("allergic")
    assert owner.purge_all({"role": "user"})["facts"] == 1
    assert node.files_holding(NUTS) == [] and owner.nodes("entity")["total"] == 0


@pytest.mark.parametrize("how", ["delete", "undo", "archive", "expire"])
def test_a_fact_leaves_search_with_its_message(owner, message, how):
    {
        "delete": lambda: owner.delete(message),
        "undo": lambda: owner.undo(owner.history(message)["items"][0]["batch"]),
        "archive": lambda: owner.archive_all({"role": "user"}),
        "expire": lambda: owner.update(message, {}, expires="2020-01-01"),
    }[how]()
    assert owner.search("allergic", types=["fact"])["total"] == 0
    assert owner.nodes("entity")["total"] == (how in ("archive", "expire"))


@pytest.mark.parametrize("order", [1, -1])
def test_what_was_written_by_hand_outlives_a_message(owner, message, notices, order):
    pair = [owner.nodes("fact")["items"][0]["id"], owner.create("fact", {"by": "hand"})["id"]][::order]
    owner.merge(*pair)
    owner.delete(message)
    assert owner.get(pair[1])["properties"]["by"] == "hand"


def test_purging_a_fact_keeps_its_message_and_says_so(owner, message, notices):
    owner.call("node.purge", ref=owner.nodes("fact")["items"][0]["id"])
    assert owner.get(message) and any(message in each for each in notices)


def test_a_record_of_the_schema_points_to_its_message_and_outlives_it(shop, server):
    server.will_say(reading(customer("Ines")))
    message = read(shop, "Ines is our new customer", metadata={"app": "shop"})
    assert shop.backlinks(message)["items"][0]["source"]["properties"]["name"] == "Ines"
    shop.call("node.purge", ref=message)
    assert "metadata" not in shop.get("Ines")["properties"]


def test_what_is_read_from_a_written_text_expires_with_it(owner, server):
    server.will_say(reading(fact(NUTS)))
    owner.write(NUTS, expires="2020-01-01")
    assert (owner.search("allergic")["total"], owner.search("allergic", archived=True)["total"]) == (0, 2)
