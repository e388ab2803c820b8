import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest

from xm.errors import Conflict, InvalidInput, LimitExceeded, NotFound

from ..office import OFFICE, put, values


@pytest.mark.parametrize(
    "spelling", ["ZOË STRASSE", "  Zoë Straße\t", unicodedata.normalize("NFD", "Zoë Straße")]
)
def test_a_key_matches_in_any_case_space_and_unicode_form(office, spelling):
    first = office.create("Person", {"name": "Zoë Straße"})
    second = office.create("person", {"Name": spelling, "city": "Oslo"})
    assert second["id"] == first["id"] == office.get(spelling)["id"]
    assert second["properties"] == {"name": "Zoë Straße", "status": "active", "city": "Oslo"}


def test_similar_keys_stay_apart(office):
    names = ["Zoë", "Zoe", "Zoë B", "Zoë  B", "Zoë B."]
    office.apply([put("Person", name=name) for name in names])
    assert values(office, "Person") == names


def test_a_compound_key_is_compared_part_by_part_and_typed(office):
    desk = office.create("Desk", {"floor": "01", "label": "a"})
    assert office.create("Desk", {"floor": 1, "label": "A", "note": "window"})["id"] == desk["id"]
    assert office.create("Desk", {"floor": 2, "label": "A"})["id"] != desk["id"]
    assert office.get("1,a")["id"] == desk["id"]


@pytest.mark.parametrize(
    ("type_", "properties"), [("Expense", {"title": "Lunch", "amount": 12}), ("meeting", {"title": "Lunch"})]
)
def test_a_keyless_record_written_twice_is_two_and_its_name_is_ambiguous(office, type_, properties):
    ids = [office.create(type_, properties)["id"] for _ in range(2)]
    with pytest.raises(Conflict) as raised:
        office.get("Lunch")
    assert [each["id"] for each in raised.value.details["candidates"]] == ids


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (put("Desk", floor=1), r"label \(part of its key\)"),
        (put("Person", name="  "), "cannot be blank"),
        (put("Expense", title="Lunch"), r"amount \(required\)"),
        (put("Person", name="Ada", status="gone"), "active.*away"),
        (put("Person", name="Ada", age="old"), "age"),
        (put("Person", name="Ada", town="Oslo"), "no field 'town'"),
        (put("Person", name="Ada", Name="Bo"), "given twice"),
        (put("Membership", member="Ada"), "is a relation"),
        ({"op": "put", "values": {"name": "Ada"}}, "needs a 'type'"),
        ({"op": "put", "type": "Desk", "key": {"floor": 1}}, "floor, label"),
        ({"op": "put", "type": "Expense", "key": {"amount": 1}, "values": {"title": "x"}}, "has no key"),
        ({"op": "put", "type": "note", "key": {"code": "a"}}, "has no key"),
        ({"op": "delete", "type": "Person"}, "'key' or a 'ref'"),
        ({"op": "upsert"}, "put, delete, link or unlink"),
        ({"op": "put", "type": "Person", "value": {}}, "'value' is not a known key"),
    ],
)
def test_a_bad_change_is_refused_with_its_cause(office, change, cause):
    with pytest.raises(InvalidInput, match=cause):
        office.apply([change])
    assert office.nodes()["total"] == 0


def test_a_required_value_cannot_be_cleared(office):
    office.create("Expense", {"title": "Lunch", "amount": 12})
    with pytest.raises(InvalidInput, match="amount"):
        office.update("Lunch", {"amount": None})


def test_a_default_applies_on_creation_only(office):
    assert office.create("Person", {"name": "Ada", "status": None})["properties"]["status"] == "active"
    assert office.update("Ada", {"status": "AWAY"})["properties"]["status"] == "away"
    assert office.create("Person", {"name": "Ada"})["properties"]["status"] == "away"
    office.update("Ada", {"status": None})
    assert "status" not in office.create("Person", {"name": "Ada", "age": 3})["properties"]


def test_an_undeclared_type_is_free_form_with_a_notice_until_the_schema_is_strict(free, notices):
    free.create("note", {"name": "a", "zip": "007"})
    assert notices == []
    free.call("schema.apply", text=OFFICE)
    assert free.create("note", {"name": "b", "zip": "007"})["properties"]["zip"] == "007"
    assert notices == ["the schema has no type 'note', so it is stored free-form"]
    free.call("schema.apply", text=OFFICE, strict=True)
    with pytest.raises(InvalidInput, match="strict schema has no type 'note'"):
        free.create("note", {"name": "c"})
    with pytest.raises(InvalidInput, match="strict schema has no relation 'cites'"):
        free.link("a", "b", "cites")


def test_recording_one_property_keeps_the_others(free):
    free.create("service", {"name": "billing", "port": 8080})
    assert free.update("billing", {"owner": "Ada"})["properties"] == {
        "name": "billing",
        "port": 8080,
        "owner": "Ada",
    }


def test_restating_a_value_makes_no_version(office):
    office.create("Person", {"name": "Ada", "age": 3})
    assert office.create("Person", {"name": "Ada", "age": "3"})["version"] == 1
    assert office.update("Ada", {"age": 4})["version"] == 2


def test_a_deleted_key_is_free_for_a_new_record(office):
    old = office.create("Person", {"name": "Ada", "city": "Oslo"})
    office.delete("Ada")
    with pytest.raises(NotFound):
        office.get(old["id"])
    new = office.create("Person", {"name": "Ada"})
    assert new["id"] != old["id"] and "city" not in new["properties"]


def test_an_oversized_record_is_refused(free):
    with pytest.raises(LimitExceeded, match="split it"):
        free.create("note", {"text": "x" * 1_000_001})


def test_twenty_writes_at_once_survive_a_restart_and_share_their_key(new_node):
    node = new_node().start()
    with node.client() as client:
        client.call("schema.apply", text=OFFICE)

    def write(number):
        with node.client() as client:
            client.apply([put("Person", name=f"p{number}"), put("Team", name="Core", room=str(number))])

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(write, range(20)))
    node.kill()
    with node.start().client() as client:
        assert client.nodes("Person")["total"] == 20
        assert [team["version"] for team in client.nodes("Team")["items"]] == [20]
