import json
import os
import re
import signal

import pytest
from nodes import wait_for

from xm.errors import Conflict, Denied, NotFound, XmError
from xm.launch import is_locked

from ..office import OFFICE, link, links, month, put, rows, staff, values

TOWN = OFFICE.replace("city:", "town:")
NO_CITY = OFFICE.replace("      city: {type: str}\n", "")
NUMBERED_ROOMS = OFFICE.replace("room: {type: str}", "room: {type: int}")


def migrate(client, text, **options):
    return client.call("schema.apply", text=text, **options)


def roll_back(client, **options):
    return client.call("schema.rollback", **options)


def test_an_additive_change_just_applies_and_the_same_schema_changes_nothing(office):
    ada = office.create("Person", {"name": "Ada"})
    wider = OFFICE.replace("      city:", "      email: {type: str, default: none}\n      city:")
    result = migrate(office, wider)
    assert [(step["action"], step["name"]) for step in result["steps"]] == [("add", "Person.email")]
    assert (result["version"], result["records_touched"], office.get("Ada")) == (2, 0, ada)
    again = migrate(office, wider)
    assert (again["changed"], again["version"]) == (False, 2)


def test_planned_renames_keep_records_links_keys_and_history(office):
    staff(office, at=month(1))
    ada = office.update("Ada", {"city": "Oslo"}, at=month(1))
    office.update("Ada", {"city": "Rome"})
    office.link("Ada", "Core", "Membership")
    renamed = TOWN.replace("Person", "Employee").replace("Membership", "Post").replace("member", "holder")
    plan = "rename: {Person: Employee, Person.city: town, Membership: Post, Membership.member: holder}"
    assert migrate(office, renamed, plan=plan)["records_touched"] == 2
    assert office.create("Employee", {"name": "ada"})["id"] == ada["id"]
    assert office.get("Ada", as_of=month(2))["properties"]["town"] == "Oslo"
    assert rows(office, "SELECT ?t { [] a xm:Post ; xm:holder [ a xm:Employee ; xm:town ?t ] }") == [
        ("Rome",)
    ]
    office.link("Ada", "Ops", "Post")
    assert links(office) == [("Ada", "Ops")]


def test_a_dry_run_counts_what_a_plan_then_converts(office):
    office.apply([put("Team", name=f"t{n}", room=room) for n, room in enumerate(["12", "Attic", "?", None])])
    preview = migrate(office, NUMBERED_ROOMS, dry_run=True)
    assert (preview["records_touched"], preview["values_unconvertible"]) == (3, 2)
    assert "--allow-loss" in preview["refusal"] and "Attic" in preview["examples"][0]
    assert office.call("schema.show")["version"] == 1
    migrate(office, NUMBERED_ROOMS, plan="convert: {Team.room: {map: {attic: 99, '?': null}, fill: 0}}")
    assert values(office, "Team", "room") == [12, 99, 0, 0]


def test_a_converted_value_keeps_its_rank_in_time(office):
    office.create("Team", {"name": "Core", "room": "1"}, at=month(1))
    migrate(office, NUMBERED_ROOMS)
    assert office.update("Core", {"room": 2}, at=month(2))["properties"]["room"] == 2


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (NO_CITY, "values_dropped"),
        (NUMBERED_ROOMS, "values_unconvertible"),
        (OFFICE.replace("Expense", "Cost"), "records_deleted"),
        (OFFICE.replace("Membership", "Post"), "links_deleted"),
    ],
    ids=["field", "value", "type", "relation"],
)
def test_loss_needs_consent_and_a_rollback_restores_it(office, text, count):
    office.apply(
        [
            put("Person", name="Ada", city="Oslo"),
            put("Team", name="Core", room="Attic"),
            put("Expense", title="Lunch", amount=1),
            link("Membership", member="Ada", team="Core"),
        ]
    )

    def state():
        return [item["properties"] for item in office.nodes()["items"]], links(office)

    before = state()
    with pytest.raises(Conflict, match="--allow-loss"):
        migrate(office, text)
    assert state() == before
    assert migrate(office, text, allow_loss=True)[count] == 1
    assert state() != before
    roll_back(office)
    assert state() == before


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (OFFICE.replace("primary_key: []", "primary_key: [title]"), "key_collisions"),
        (OFFICE.replace("one_team: [member]", "one_member: [team]"), "key_collisions"),
        (OFFICE.replace("note: {type: str}", "note: {type: str, required: true}"), "required_missing"),
    ],
    ids=["record key", "relation key", "required"],
)
def test_no_flag_accepts_a_result_that_breaks_the_schema(office, text, count):
    staff(office)
    office.apply([put("Expense", title=title, amount=1) for title in ("Lunch", "LUNCH")])
    office.apply([link("Membership", member=name, team="Core") for name in ("Ada", "Bo")])
    assert migrate(office, text, dry_run=True)[count] == 1
    with pytest.raises(Conflict, match="nothing was changed"):
        migrate(office, text, allow_loss=True)
    assert office.call("schema.show")["version"] == 1


@pytest.fixture
def adopted(free):
    free.apply([put("person", Name=" Ada", age="30"), put("Team", name="Core"), put("Team", name="Ops")])
    free.link("Core", free.nodes("person")["items"][0]["id"], "membership")
    migrate(free, OFFICE)
    return free


def test_free_form_records_and_links_are_adopted(adopted):
    assert adopted.create("Person", {"name": "ADA"})["properties"] == {"name": "Ada", "age": 30}
    assert links(adopted) == [("Ada", "Core")]
    adopted.link("Ada", "Ops", "Membership")
    assert links(adopted) == [("Ada", "Ops")]


def test_links_both_ways_are_adopted_as_one_relation(free):
    staff(free)
    free.link("Ada", "Core", "Membership")
    free.link("Core", "Ada", "Membership")
    migrate(free, OFFICE)
    assert links(free) == [("Ada", "Core")]


def test_rolling_back_an_adoption_gives_the_free_form_data_back(adopted):
    roll_back(adopted)
    assert adopted.nodes("person")["items"][0]["properties"] == {"Name": " Ada", "age": "30"}
    assert [(each["type"], each["source"]["label"]) for each in adopted.links()["items"]] == [
        ("membership", "Core")
    ]
    with pytest.raises(NotFound, match="no schema change"):
        roll_back(adopted)


@pytest.mark.parametrize(("op", "left"), [("unlink", 0), ("link", 1)])
def test_a_rollback_keeps_what_was_said_of_an_adopted_link(adopted, op, left):
    adopted.apply([link("Membership", member="Ada", team="Core") | {"op": op}])
    roll_back(adopted)
    assert adopted.links()["total"] == left


def test_a_rollback_fits_later_writes_to_the_old_schema_and_is_a_version(office):
    wider = NUMBERED_ROOMS.replace("      city:", "      email: {type: str}\n      town:")
    migrate(office, wider, plan="rename: {Person.city: town}")
    office.apply([put("Team", name="Core", room=7), put("Person", name="Ada", town="Oslo", email="a@b")])
    with pytest.raises(Conflict, match="email"):
        roll_back(office)
    roll_back(office, allow_loss=True)
    assert values(office, "Team", "room") == ["7"]
    assert office.get("Ada")["properties"] == {"name": "Ada", "city": "Oslo", "status": "active"}
    history = office.call("schema.history")["items"]
    assert [item["status"] for item in history] == ["applied", "rolled back", "rollback"]
    assert "town -> city" in [step["detail"] for step in history[2]["steps"]]


def test_a_hidden_field_stays_hidden_under_any_name(office, guest):
    office.create("Person", {"name": "Ada", "city": "Oslo", "age": 30})
    reader = guest("read", "query", "history", hide=["city"])

    def assert_hidden():
        everything = "SELECT ?o { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } }"
        for answer in (reader.get("Ada"), reader.history("Ada"), reader.sparql(everything)):
            assert "Oslo" not in str(answer) and re.search("[ ']30[,'}]", str(answer))
        assert reader.search("Oslo")["total"] == 0

    migrate(office, TOWN, plan="rename: {Person.city: town}")
    assert_hidden()
    swapped = OFFICE.replace("age: {type: int}", "age: {type: str}").replace(
        "city: {type: str}", "town: {type: int}"
    )
    migrate(office, swapped, plan="rename: {Person.town: age, Person.age: town}")
    assert office.get("Ada")["properties"]["age"] == "Oslo"
    assert_hidden()
    roll_back(office)
    assert_hidden()


def test_a_remote_migration_needs_the_permissions_of_what_it_does(office, guest):
    office.create("Person", {"name": "Ada", "city": "Oslo"})
    with pytest.raises(Denied, match="'schema'"):
        migrate(guest("read", "write"), TOWN)
    with pytest.raises(Denied, match="'delete'"):
        migrate(guest("schema"), NO_CITY, allow_loss=True)
    with pytest.raises(Conflict) as raised:
        migrate(guest("schema"), NO_CITY)
    assert "Oslo" not in str(raised.value.to_json())
    assert migrate(guest("schema"), TOWN, plan="rename: {Person.city: town}")["version"] == 2


def test_a_crash_in_the_middle_leaves_the_old_schema_and_records_whole(new_node, tmp_path):
    node, count = new_node().start(), 6000
    lines = (json.dumps({"type": "Team", "properties": {"name": f"t{n}", "room": "7"}}) for n in range(count))
    (tmp_path / "teams.jsonl").write_text("\n".join(lines))
    with node.client() as client:
        migrate(client, OFFICE)
        client.import_file(tmp_path / "teams.jsonl")
    pid, progress = node.status["pid"], []

    def crash(text):
        if not progress:
            os.kill(pid, signal.SIGKILL)
        progress.append(text)

    with node.client(on_progress=crash) as client, pytest.raises(XmError):
        migrate(client, NUMBERED_ROOMS)
    assert progress[0] == "1,000 of 6,000 records and links"
    wait_for(lambda: not is_locked(str(node.home)))
    with node.start().client() as client:
        assert client.call("schema.show")["version"] == 1
        assert values(client, "Team", "room", limit=count) == ["7"] * count
