import json

import pytest

from xm.errors import Conflict, Denied, InvalidInput, LimitExceeded, NotFound

from .conftest import STAFF


def contents(client):
    return [record["properties"] for record in client.nodes()["items"]]


def test_types_hide_other_records_and_links_to_them(staff, guest):
    holder = guest("read,write", types=["person"])
    assert [each["name"] for each in contents(holder)] == ["Ada", "Bo"]
    assert holder.links()["total"] == 0
    with pytest.raises(Denied, match="does not cover type"):
        holder.create("Team", {"name": "Core"})
    with pytest.raises(Denied, match="everything that this delete would change"):
        holder.delete("Ada")
    assert holder.delete("Bo")["deleted"]


def test_fields_leave_links_visible_and_hidden_values_alone(staff, guest):
    holder = guest("read,write", fields=["name", "Person.city"])
    assert holder.links()["total"] == 1
    assert holder.update("Ada", {"city": "Rome"})["properties"] == {"name": "Ada", "city": "Rome"}
    with pytest.raises(Denied, match="does not cover field"):
        holder.update("Ada", {"salary": None})
    assert staff.get("Ada")["properties"]["salary"] == 91


def test_hide_also_hides_what_is_added_later(owner, guest):
    owner.create("note", {"name": "a", "pin": "1234", "text": "x"})
    holder = guest("read", hide=["PIN"])
    owner.update("a", {"text": "y", "puk": "5678"})
    owner.create("diary", {"name": "b"})
    assert contents(holder) == [{"name": "a", "text": "y"}]


def test_hide_takes_link_types(staff, guest):
    holder = guest("read,write", hide=["Membership"])
    assert holder.links()["total"] == 0
    with pytest.raises(Denied):
        holder.link("Bo", "Core", "Membership")


@pytest.mark.parametrize("name", ["salry", "Team", "member", "Membership.team"])
def test_hide_refuses_a_name_that_would_hide_nothing(staff, name):
    with pytest.raises(InvalidInput):
        staff.call("cap.attenuate", permissions=["read"], hide=[name])


def test_narrowing_tells_a_blind_writer_nothing_of_the_contents(staff, guest):
    holder = guest("create")
    with pytest.raises(Denied, match="--hide"):
        holder.call("cap.attenuate", hide=["x"])
    assert holder.call("cap.attenuate", fields=["name"])["fields"] == {"*": ["name"]}


def test_chosen_records_can_be_updated_but_not_renamed_or_joined_by_others(staff, guest):
    holder = guest("read,write", records=["Bo"])
    assert holder.update("Bo", {"city": "Rome"})["version"] == 2
    refusals = set()
    for name in ("Ada", "Nobody"):
        for write in (holder.create, holder.update):
            with pytest.raises(Denied) as refusal:
                write("Person" if write == holder.create else "Bo", {"name": name})
            refusals.add(refusal.value.message)
    assert len(refusals) == 1
    assert contents(holder) == [{"name": "Bo", "city": "Rome"}]


def test_a_child_is_not_told_the_ids_of_records_that_it_lost(staff, guest):
    child = guest("read", records=["Ada", "Core"]).call("cap.attenuate", types=["Team"])
    assert child["records"] == [staff.get("Core")["id"]]


def test_without_sight_of_the_key_nothing_is_created(staff, guest):
    with pytest.raises(Denied, match="every key"):
        guest("read,write", fields=["city"]).create("Person", {"city": "Rome"})


@pytest.mark.parametrize(
    ("wish", "error"),
    [
        ({"permissions": ["read", "create"]}, Denied),
        ({"types": ["Team"]}, Denied),
        ({"fields": ["salary"]}, Denied),
        ({"records": ["Core"]}, NotFound),
        ({"all_spaces": True}, Denied),
        ({"parent": "root-cap"}, Denied),
        ({"fields": [f"t{n}.x" for n in range(1001)]}, InvalidInput),
    ],
)
def test_a_child_cannot_exceed_its_parent(staff, guest, wish, error):
    with pytest.raises(error):
        guest("read", types=["Person"], hide=["salary"]).call("cap.attenuate", **wish)


def test_the_size_of_a_scope_is_bounded(guest):
    with pytest.raises(LimitExceeded):
        guest("read").call("cap.attenuate", fields=[f"t{n}.x" for n in range(1000)])


def test_a_capability_follows_its_field_through_a_rename(staff, guest):
    holder = guest("read", types=["Person"], fields=["name", "city"])
    fields = {"name": {"type": "str"}, "town": {"type": "str"}, "city": {"type": "int"}}
    objects = STAFF["objects"] | {"Person": {"fields": fields, "primary_key": ["name"]}}
    plan = {"rename": {"Person.city": "town", "Person.salary": "city"}}
    staff.call("schema.apply", text=json.dumps(STAFF | {"objects": objects}), plan=json.dumps(plan))
    assert staff.get("Ada")["properties"] == {"name": "Ada", "town": "Oslo", "city": 91}
    assert holder.get("Ada")["properties"] == {"name": "Ada", "town": "Oslo"}


def test_without_read_a_write_returns_only_ids(staff, guest):
    holder = guest("write")
    assert holder.update("Ada", {"city": "Rome"}).keys() == {"id", "iri"}
    assert [each.keys() for each in holder.apply([{"op": "delete", "ref": "Ada"}])["changes"]] == [{"id"}]
    staff.create("note", {"name": "Bo"})
    with pytest.raises(Conflict) as ambiguous:
        holder.delete("Bo")
    assert not ambiguous.value.details and "note" not in ambiguous.value.message


@pytest.mark.parametrize("guess", [90, 91])
def test_without_read_a_version_cannot_confirm_a_guess(staff, guest, guess):
    put = {"op": "put", "ref": "Ada", "values": {"salary": guess}}
    with pytest.raises(Denied, match="'read'"):
        guest("update").apply([put, put | {"expected_version": 1}], dry_run=True)


def test_the_past_needs_history_and_the_future_needs_admin(staff, guest):
    holder = guest("read,write")
    with pytest.raises(Denied, match="'history'"):
        holder.get("Ada", as_of="2020-01-01")
    with pytest.raises(Denied, match="'admin'"):
        holder.update("Ada", {"city": "Mars"}, at="2999-01-01")
    with pytest.raises(Denied, match="'admin'"):
        holder.apply([{"op": "delete", "ref": "Bo", "at": "2999-01-01"}])


def test_the_order_of_unsorted_rows_does_not_follow_hidden_changes(owner, guest):
    for name in "abc":
        owner.create("note", {"name": name, "pin": "0"})
    query = "SELECT ?n { ?s xm:name ?n }"
    before = guest("query", fields=["name"]).sparql(query)
    owner.update("a", {"pin": "1"})
    assert guest("query", fields=["name", "other"]).sparql(query) == before


def test_a_record_that_a_hidden_fact_keeps_alive_is_alive_in_every_answer(owner, guest):
    owner.create("note", {"name": "a"}, at="2020-01-01")
    owner.update("a", {"pin": "1"}, at="2020-03-01")
    owner.delete("a", at="2020-02-01")
    holder = guest("read", fields=["name"])
    assert holder.call("space.list")["items"][0]["records"] == len(contents(holder)) == 1


def test_the_size_limit_does_not_measure_hidden_fields(owner, guest):
    owner.create("note", {"name": "a", "pin": "x" * 1000})
    holder = guest("read,update", fields=["name", "text"])
    assert holder.update("a", {"text": "x" * 999_500}, dry_run=True)["dry_run"]


def test_a_deleted_record_has_the_same_label_in_every_view(owner, guest):
    owner.create("note", {"name": "a"})
    emptied = owner.create("note", {"name": "b"})["id"]
    owner.link("a", emptied, "cites")
    owner.update(emptied, {"name": None})
    owner.delete(emptied)
    assert guest("history", fields=["name"]).history("a") == owner.history("a")
