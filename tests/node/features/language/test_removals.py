"""A real quote alone removes nothing."""

import pytest

from xm.errors import XmError

from .replies import confirming, known, link, reading, record, stored

# It has the words of each kind of removal.
TEXT = "Don't forget Ines: she has not left Porto or Tom, whom Uma helps."

REMOVALS = {
    "delete": lambda asked: reading(record(known(asked, "Ines"), "Customer", TEXT, "delete")),
    "clear": lambda asked: reading(
        {"cleared": [{"id": known(asked, "Ines"), "field": "city", "quote": TEXT}]}
    ),
    "unlink": lambda asked: reading(
        link("Account", TEXT, "unlink", customer=known(asked, "Ines"), agent=known(asked, "Tom"))
    ),
}


def handover(asked):
    successor = link("Account", TEXT, customer=known(asked, "Ines"), agent=known(asked, "Uma"))
    return reading(REMOVALS["unlink"](asked), successor)


@pytest.fixture
def state(shop):
    shop.create("Customer", {"name": "Ines", "city": "Porto"})
    shop.create("Agent", {"name": "Tom"})
    shop.create("Agent", {"name": "Uma"})
    shop.link("Ines", "Tom", "Account")
    return lambda: (stored(shop), shop.links()["total"])


@pytest.mark.parametrize("removal", REMOVALS)
@pytest.mark.parametrize("answer", [{"verdicts": [{"number": 0, "supported": False}]}, "Certainly!"])
def test_a_removal_that_is_not_confirmed_is_dropped(shop, server, state, removal, answer):
    before = state()
    server.will_say(REMOVALS[removal], answer)
    with pytest.raises(XmError, match="does not say that it has ended"):
        shop.write(TEXT)
    assert state() == before


@pytest.mark.parametrize("removal", REMOVALS)
def test_a_confirmed_removal_applies(shop, server, state, removal):
    before = state()
    server.will_say(REMOVALS[removal], {"verdicts": [{"number": 0, "supported": True}]})
    shop.write(TEXT)
    assert [each.stage for each in server.requests] == ["extract", "confirm"]
    assert state() != before


def test_a_new_link_does_not_vouch_for_the_end_of_another(shop, server, state):
    server.will_say(handover, {"verdicts": [{"number": 0, "supported": False}]})
    shop.write(TEXT)
    assert {each["target"]["label"] for each in shop.links("Ines")["items"]} == {"Tom", "Uma"}


def test_deleting_what_is_not_stored_is_reported(shop, server):
    server.will_say(reading(record("n1", "Customer", "Forget Olaf", "delete", name="Olaf")), confirming)
    with pytest.raises(XmError, match="no such record is stored"):
        shop.write("Forget Olaf.")
