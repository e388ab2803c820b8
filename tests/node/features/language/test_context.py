"""What a model is shown beside a text or a question, and values that rest on more than one quote."""

import json

import pytest

from .replies import confirming, customer, known, query, reading, record, stored


def payment(amount, purpose):
    return reading(record("n1", "Payment", str(amount), amount=amount, purpose=purpose))


def joined(field, value, *quotes):
    return {"values": [{"id": "n1", "field": field, "value": value, "quotes": quotes}]}


@pytest.mark.parametrize("mode", ["fast", "deep"])
def test_a_value_in_use_is_shown_and_keeps_its_spelling(shop, server, mode):
    for purpose in ("Thai", "Rent", "Thai"):
        shop.create("Payment", {"amount": 1, "purpose": purpose})
    said = payment(12, ("thai", "thai food"))
    stated = {"stated": [{"id": "n1", "field": "amount", "quote": "12"}]}
    server.will_say(said | stated | {"mentions": [{"type": "Payment", "quote": "12"}]})
    shop.write("I paid 12 for thai food.", mode=mode)
    asked = next(each for each in server.requests if each.stage in ("extract", "values"))
    assert asked.payload["values_in_use"] == {"Payment": {"purpose": ["Thai", "Rent"]}}
    assert stored(shop, "Payment")[-1] == {"amount": 12, "purpose": "Thai"}


def test_a_value_in_use_that_the_text_words_otherwise_needs_a_second_reading(shop, server):
    shop.create("Payment", {"amount": 1, "purpose": "Transport"})
    said = payment(9, ("Transport", "a taxi"))
    server.will_say(said, confirming, said, {"verdicts": [{"number": 0, "supported": False}]})
    for _ in range(2):
        shop.write("I paid 9 for a taxi.")
    assert [each.get("purpose") for each in stored(shop, "Payment")[1:]] == ["Transport", None]


def test_names_free_text_and_hidden_values_are_not_shown_as_values_in_use(shop, server, holder):
    shop.create("Customer", {"name": "Ines", "city": "Porto"})
    for n in range(31):
        shop.create("Payment", {"amount": n, "purpose": f"purpose {n}"})
    server.will_say(query("ASK { ?who xm:name ?name }"))
    shop.ask("Is anyone there?")
    assert server.requests[0].payload["values_in_use"] == {"xm:Customer": {"xm:city": ["Porto"]}}
    holder("read,query", hide=["Customer.city"]).ask("Is anyone there?")
    server.script = [reading()]
    holder("create").write("It rained.")
    assert len(server.requests) == 3 and "Porto" not in json.dumps(server.requests[1:])


@pytest.mark.parametrize(
    ("text", "item"),
    [
        (
            "Ines is in Vila Nova. It is the one de Gaia.",
            ("city", "Vila Nova de Gaia", "Vila Nova", "de Gaia"),
        ),
        ("Ines came in March 2021. It was the 14th.", ("since", "2021-03-14", "March 2021", "the 14th")),
        ("Ines has seats. There are 12.", ("seats", "12", "has seats", "There are 12")),
    ],
)
def test_a_value_may_rest_on_several_quotes(shop, server, text, item):
    server.will_say(reading(customer("Ines"), joined(*item)), confirming)
    assert shop.write(text)["dropped"] == []
    assert str(stored(shop)[0][item[0]]) == item[1]


@pytest.mark.parametrize(
    "item",
    [
        ("city", "Vila Real", "Vila Nova", "Real"),
        ("city", "Vila Nova"),
        ("seats", "5000000", "5", "million"),
        ("seats", "57", "5", "7"),
    ],
)
def test_several_quotes_do_not_let_an_invention_in(shop, server, item):
    server.will_say(reading(customer("Ines"), joined(*item)))
    assert shop.write("Ines of Vila Nova has 5 seats, 7 cats and a million ideas.")["dropped"]
    assert stored(shop) == [{"name": "Ines"}]


def test_a_write_is_shown_only_the_links_of_records_that_it_touches(shop, server):
    shop.create("Agent", {"name": "Ruth"})
    for name in ("Ines Falk", "Olaf Berg", *(f"Customer {n}" for n in range(20))):
        shop.create("Customer", {"name": name, "city": "Porto"})
        shop.apply([{"op": "link", "type": "Account", "roles": {"customer": name, "agent": "Ruth"}}])
    server.will_say(reading())
    shop.write("Olaf Berg, a customer in Porto, met Ines.")
    (asked,) = server.requests
    linked = {each["roles"]["customer"] for each in asked.payload["known_links"]}
    assert {known(asked, "Ines Falk"), known(asked, "Olaf Berg")} <= linked and len(linked) <= 4


def test_what_never_changes_comes_first(shop, server):
    server.will_say(reading(customer("Ines")), query("ASK { ?who xm:name ?name }"))
    shop.write("Ines is a customer.")
    shop.ask("Is anyone there?")
    write, question = (list(each.payload) for each in server.requests)
    assert (write[0], write[-2:]) == ("schema", ["written_at", "text"])
    assert question[-4:] == ["values_in_use", "sample_records", "now", "question"]
