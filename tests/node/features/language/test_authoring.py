import json

import pytest

from xm.errors import Conflict, InvalidInput, NotFound, XmError

from .replies import SHOP, confirming, customer, known, reading, record, stored


def with_fields(*fields):
    return SHOP.replace("      city:", "".join(f"      {field}\n" for field in fields) + "      city:")


SCHEDULED = with_fields("scheduled_plan: {type: str, enum: [Basic, Pro]}", "effective_on: {type: date}")
WITH_PETS = with_fields("pet: {type: str}")


def backfill(client):
    return client.call("job.status", id=client.call("job.backfill")["last"], wait=True)


def test_a_generated_schema_is_valid_and_not_applied(node, owner, server, tmp_path):
    (sample := tmp_path / "sample.csv").write_text("name,city\nInes,Porto\n")
    server.will_say({"xmd": SHOP.replace("type: int", "type: colour")}, {"xmd": SHOP})
    printed = node.run("schema", "generate", "Customers", "--sample", sample).stdout
    assert "Ines,Porto" in server.requests[0].payload["sample"]
    assert "colour" in server.requests[1]["messages"][-1]["content"]
    assert owner.call("schema.history")["total"] == 0
    owner.call("schema.apply", text=printed)
    server.will_say({"xmd": WITH_PETS})
    revised = node.json("schema", "generate", "--revise", "Add pets")
    assert "current_plan" in server.requests[0].payload["current_schema"]
    assert [step["action"] for step in revised["steps"]] == ["add"]


def test_a_schema_that_never_validates_is_not_shown(owner, server):
    server.will_say({"xmd": "objects: ["})
    with pytest.raises(XmError, match="no usable reply"):
        owner.call("schema.generate", description="Customers")


CASES = """
- text: Ines lives in Porto.
  expect:
    - Customer: {name: Ines, city: porto, seats: null}
- text: Olaf and Ines left Porto.
  at: 2024-03-10
  expect:
    - Customer: {name: Olaf}
    - Customer: {name: Ines, city: null}
"""


def test_a_schema_test_prints_differences_and_stores_nothing(node, shop, server, tmp_path):
    (cases := tmp_path / "cases.yml").write_text(CASES)
    server.will_say(reading(customer("Ines", city="Porto")))
    printed = node.run("schema", "test", cases, code=1).stdout
    assert "1 of 2 cases pass" in printed and "Customer.city: expected" in printed
    assert "missing Customer" in printed and "Olaf" in printed.partition("missing Customer")[2]
    assert (stored(shop), shop.call("job.list")["total"]) == ([], 0)


def test_a_schema_can_be_tested_before_any_space_has_it(node, server):
    server.will_say(reading(customer("Ines")))
    with node.client(space="unmade") as client:
        cases = "[{text: Ines called., expect: []}]"
        result = client.call("schema.test", text=cases, schema_text=SHOP, schema_filename="shop.yml")
        assert result["items"][0]["differences"][0]["problem"] == "unexpected"
        assert "unmade" not in json.dumps(client.call("space.list"))


@pytest.mark.parametrize(
    ("cases", "complaint"),
    [
        ("", "no cases"),
        ("- text: a", "'expect'"),
        ("- {text: a, expect: [{Custmer: {}}]}", "Customer"),
        ("- {text: a, expect: [{Customer: {seats: many}}]}", "many"),
    ],
)
def test_a_faulty_test_file_is_explained(shop, cases, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        shop.call("schema.test", text=cases)


@pytest.fixture
def suggestion(node, shop, server):
    assert shop.call("schema.suggest")["id"] is None
    server.will_say(reading(customer("Ines"), {"unstored": [{"fact": "x", "quote": "keeps a parrot"}]}))
    shop.write("Ines keeps a parrot.")
    server.will_say({"kind": "inexpressible", "answer": None, "quotes": []})
    shop.ask("Who has pets?")
    server.will_say({"xmd": WITH_PETS.replace("seats:", "chairs:")}, {"xmd": WITH_PETS, "reason": "Pets."})
    return shop.call("schema.suggest")


def test_gaps_become_a_migration_to_accept(node, shop, server, suggestion):
    assert suggestion["gaps"] == [{"fact": "keeps a parrot"}, {"question": "Who has pets?"}]
    assert suggestion["id"] in node.run("schema", "suggest").stdout
    assert len(server.requests) == 2
    node.run("schema", "suggest", "--accept", suggestion["id"])
    server.will_say(reading(customer("Ines", pet="parrot")))
    backfill(shop)
    assert stored(shop) == [{"name": "Ines", "pet": "parrot"}]


def test_a_rejected_suggestion_is_not_raised_again(shop, suggestion):
    shop.call("schema.reject", id=suggestion["id"])
    assert shop.call("schema.suggest")["id"] is None
    with pytest.raises(NotFound):
        shop.call("schema.accept", id=suggestion["id"])


def test_a_suggestion_for_an_older_schema_is_refused(shop, suggestion):
    shop.call("schema.apply", text=SCHEDULED)
    with pytest.raises(Conflict):
        shop.call("schema.accept", id=suggestion["id"])


def test_a_backfill_fills_new_fields_and_leaves_the_rest(node, shop, server):
    before = {"current_plan": "Basic", "city": "Graz"}
    server.will_say(reading(customer("Ines", **before), record("n2", "Payment", "paid", amount=9)))
    shop.write("Ines of Graz paid 9 for Basic and upgrades to Pro next October.", at="2025-06-11")
    assert "Not a scheduled change" in json.dumps(server.requests[0].payload["schema"])
    shop.update("Ines", {"city": None})
    shop.call("schema.apply", text=SCHEDULED)
    added = {"scheduled_plan": "Pro", "effective_on": ("2025-10-01", "next October")}
    server.will_say(reading(customer("Ines", **before, **added), record("n2", "Payment", "paid", amount=9)))
    shop.call("job.status", id=node.json("job", "backfill")["last"], wait=True)
    assert stored(shop) == [
        {"name": "Ines", "current_plan": "Basic", "scheduled_plan": "Pro", "effective_on": "2025-10-01"}
    ]
    assert (len(stored(shop, "Payment")), shop.call("job.backfill")["queued"]) == (1, 0)


def test_a_backfill_displaces_the_default_of_a_new_field(shop, server):
    server.will_say(reading(customer("Ines")))
    shop.write("Ines keeps a parrot.")
    shop.call("schema.apply", text=with_fields("pet: {type: str, default: none}"))
    server.will_say(reading(customer("Ines", pet="parrot")))
    backfill(shop)
    assert stored(shop)[0]["pet"] == "parrot"


def test_a_backfill_replays_the_creation_and_end_of_a_new_types_records(owner, server):
    server.will_say(reading())
    for text in ("Ines and Olaf signed.", "Forget Olaf."):
        owner.write(text)
    owner.call("schema.apply", text=SHOP)
    server.will_say(
        reading(customer("Ines"), customer("Olaf", "n2")),
        lambda asked: reading(record(known(asked, "Olaf"), "Customer", "Forget Olaf", "delete")),
        confirming,
    )
    backfill(owner)
    assert stored(owner) == [{"name": "Ines"}]


def test_a_backfill_keeps_the_authority_of_each_texts_author(shop, server, holder):
    server.will_say(reading(customer("Ines")))
    holder("read,write", hide=["city"]).write("Ines keeps a parrot.")
    revoked = holder("read,write")
    revoked.write("Ines keeps a toad.")
    shop.call("cap.revoke", ref=revoked.cap)
    shop.call("schema.apply", text=WITH_PETS)
    server.will_say(reading(customer("Ines", pet="parrot")))
    with pytest.raises(XmError, match="no field"):
        backfill(shop)
    assert stored(shop) == [{"name": "Ines"}]
    assert "toad" not in json.dumps([each.payload["text"] for each in server.requests])
