import json

import pytest

from .replies import SHOP, customer, known, query, reading, record

LEFT = "She has since closed her shop"
IN_PORTO = query("SELECT ?name ?evidence { ?evidence xm:city 'Porto'; xm:name ?name }")


def unstored(fact, quote):
    return {"unstored": [{"fact": fact, "quote": quote}]}


@pytest.fixture
def job(shop, server):
    shop.create("Customer", {"name": "Ines Falk", "city": "Porto"}, at="2024-01-01")
    shop.create("Customer", {"name": "Olaf", "city": "Oslo"}, at="2024-01-01")
    server.will_say(reading(unstored("Ines Falk has closed her shop.", LEFT)))
    return shop.write(f"I met Ines. {LEFT}.", at="2024-05-01")


def caveats(client, server, plan=IN_PORTO, **options):
    server.will_say(plan)
    return [each["passage"] for each in client.ask("Who is there?", **options)["caveats"]]


def test_an_answer_comes_with_what_had_no_place_about_its_records(node, shop, server, job):
    server.will_say(IN_PORTO)
    reply = shop.ask("Who is in Porto?")
    caveat = {"passage": LEFT, "at": "2024-05-01T00:00:00Z", "text": job["text"], "about": ["Ines Falk"]}
    assert (reply["answer"], reply["caveats"]) == ("Ines Falk", [caveat])
    assert LEFT in node.run("ask", "Who is in Porto?").stdout.partition("Query:")[0]
    assert caveats(shop, server, query("SELECT ?name { ?who xm:city 'Porto'; xm:name ?name }")) == [LEFT]
    assert caveats(shop, server, query("SELECT ?name { ?who xm:city 'Oslo'; xm:name ?name }")) == []
    assert "about" not in job


def test_a_passage_is_found_by_the_record_that_it_mentions_or_by_a_later_name(shop, server):
    shop.create("Customer", {"name": "Ines Falk", "city": "Porto"})
    server.will_say(
        lambda asked: reading(
            record(known(asked, "Ines Falk"), "Customer", "Ines"),
            unstored("She is ill.", "Ines is ill"),
            unstored("He sings.", "Olaf's choir sings"),
        )
    )
    shop.write("Ines is ill. Olaf's choir sings.")
    assert caveats(shop, server) == ["Ines is ill"]
    shop.create("Customer", {"name": "Olaf", "city": "Porto"})
    assert caveats(shop, server) == ["Ines is ill", "Olaf's choir sings"]


def test_a_caveat_keeps_to_the_view(shop, server, holder, job):
    assert caveats(holder("read,query"), server) == [LEFT]
    assert caveats(shop, server, as_of="2024-03-01") == []
    narrow = holder("read,query", types=["Customer"])
    assert "closed" not in json.dumps(narrow.ask("Has Ines Falk a shop?"))


def test_a_caveat_goes_with_its_text(shop, server, job):
    shop.call("node.purge", ref=job["text"])
    assert caveats(shop, server) == []


def test_a_caveat_ends_when_the_schema_gains_a_place_for_it(shop, server, job):
    shop.call("schema.apply", text=SHOP.replace("      seats:", "      closed: {type: bool}\n      seats:"))
    server.will_say(lambda asked: reading(customer("Ines", known(asked, "Ines Falk"), closed=("true", LEFT))))
    shop.call("job.status", id=shop.call("job.backfill")["last"], wait=True)
    assert caveats(shop, server) == []
