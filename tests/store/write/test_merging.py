import pytest

import xm

SCHEMA = """
objects:
  Person: {fields: {name: {type: str, required: true}, city: {type: str}}, primary_key: [name]}
  Team: {fields: {name: {type: str, required: true}}, primary_key: [name]}
relations:
  Member:
    objects: {person: {type: Person, on_delete: cascade}, team: {type: Team, on_delete: nullify}}
    keys: {one_team: [person]}
  Leads:
    objects: {person: {type: Person, on_delete: nullify}, team: {type: Team, on_delete: cascade}}
"""


@pytest.fixture
def bob(owner):
    owner.create("person", {"name": "Robert", "city": "Oslo"})
    made = owner.create("person", {"name": "Bob", "city": "Rome", "phone": "555"})
    for name in ("Ada", "Core"):
        owner.create("thing", {"name": name})
    for ends in [("Bob", "Core"), ("Ada", "Bob"), ("Robert", "Core"), ("Bob", "Robert")]:
        owner.link(*ends, "knows")
    return made["id"]


def links(client):
    return sorted(
        (each["type"], *(each[end] and each[end]["label"] for end in ("source", "target")))
        for each in client.links()["items"]
    )


def state(client):
    return [(each["id"], each["properties"]) for each in client.nodes()["items"]], links(client)


def test_values_and_links_move_and_clashes_are_shown(owner, bob):
    merged = owner.merge("Bob", "Robert")
    assert merged["record"]["properties"] == {"name": "Robert", "city": "Oslo", "phone": "555"}
    assert merged["moved"] == {"phone": "555"}
    assert {"field": "city", "kept": "Oslo", "dropped": "Rome"} in merged["clashes"]
    assert (merged["links_moved"], len(merged["links_dropped"])) == (2, 1)
    assert links(owner) == [("knows", "Ada", "Robert"), ("knows", "Robert", "Core")]
    assert owner.history(bob)["items"][0]["properties"]["city"] == "Rome"


def test_the_old_name_and_id_lead_there_also_after_another_merge(owner, bob):
    owner.merge("Bob", "Robert")
    rob = owner.create("person", {"name": "Rob"})["id"]
    owner.merge("Robert", "Rob")
    assert {owner.get(ref)["id"] for ref in ("bob", "Robert", bob, f"urn:xm:{bob}", bob[-8:])} == {rob}
    assert owner.update("Bob", {"age": 40})["id"] == owner.link("Bob", "Ada", "likes")["source"]["id"] == rob
    assert owner.search("Bob", types=["person"])["items"][0]["id"] == rob
    another = owner.create("person", {"name": "Bob"})["id"]
    assert owner.delete("Bob")["id"] == another
    with pytest.raises(xm.NotFound):
        owner.delete("Bob")


def test_a_merge_can_be_tried_and_undone(owner, bob):
    before, trial = state(owner), owner.merge("Bob", "Robert", dry_run=True)
    assert state(owner) == before and trial["status"] == "dry_run"
    owner.update("Bob", {"phone": "556"})
    with pytest.raises(xm.Conflict):
        owner.merge("Bob", "Robert", shown=trial["shown"])
    owner.undo()
    owner.merge("Bob", "Robert", shown=trial["shown"])
    after, undone = state(owner), owner.undo()
    assert state(owner) == before and owner.get("Bob")["id"] == bob
    owner.undo(undone["id"])
    assert state(owner) == after and owner.get(bob)["properties"]["name"] == "Robert"
    owner.undo()
    owner.delete("Bob")
    with pytest.raises(xm.NotFound):
        owner.get("Bob")
    assert owner.call("doctor.check")["problems"] == []


def test_under_a_schema_the_old_key_leads_there_and_relation_keys_hold(owner):
    owner.call("schema.apply", text=SCHEMA)
    for type_, name in [("Person", "Bob"), ("Person", "Robert"), ("Team", "A"), ("Team", "B")]:
        owner.create(type_, {"name": name})
    for ends in [("Bob", "A", "Member"), ("Robert", "B", "Member"), ("Bob", "A", "Leads")]:
        owner.link(*ends)
    with pytest.raises(xm.InvalidInput, match="same type"):
        owner.merge("Bob", "A")
    before, merged = state(owner), owner.merge("Bob", "Robert")
    assert [each["type"] for each in merged["links_dropped"]] == ["Member"]
    assert links(owner) == [("Leads", "Robert", "A"), ("Member", "Robert", "B")]
    assert owner.create("Person", {"name": "bob", "city": "Oslo"})["properties"] == {
        "name": "Robert",
        "city": "Oslo",
    }
    owner.undo()
    owner.undo()
    assert state(owner) == before


def test_a_link_follows_a_merge_only_within_its_view(owner, bob, holder):
    only_bob, only_robert = (holder("read", records=[name]) for name in ("Bob", "Robert"))
    for refused in (
        holder("read,write", hide=["phone"]),
        holder("read,write", types=["person"]),
        holder("write"),
    ):
        with pytest.raises(xm.Denied):
            refused.merge("Bob", "Robert")
    owner.merge("Bob", "Robert")
    for client in (only_bob, only_robert):
        assert client.search("Bob")["items"] == []
        for ref in ("Bob", bob):
            with pytest.raises(xm.NotFound):
                client.get(ref)


def test_a_purge_of_the_old_id_spares_the_record_and_one_of_the_record_takes_both(node, owner, bob):
    owner.create("person", {"name": "Bobby", "town": "Quaggaville"})
    owner.merge("Bob", "Robert")
    owner.merge("Bobby", "Robert")
    assert owner.call("node.purge", ref=bob)["id"] == bob and owner.get("Robert")
    owner.call("node.purge", ref="Robert")
    assert node.files_holding("Quaggaville") == []


def test_a_record_is_not_merged_into_itself(owner, bob):
    owner.merge("Bob", "Robert")
    with pytest.raises(xm.InvalidInput, match="both name"):
        owner.merge("Robert", "Bob")


def test_a_second_record_of_a_type_and_name_gets_a_notice(owner, bob, holder, notices):
    owner.create("pet", {"name": "Bob"})
    holder("create").create("person", {"name": "Bob"})
    holder("read,create", fields=["city"]).create("person", {"city": "Bob"})
    assert [each for each in notices if "exists already" in each] == []
    owner.create("person", {"name": " bob"})
    assert bob in notices[-1] and "xm node merge" in notices[-1]


def test_the_commands_show_clashes_and_who_did_what(node, bob, holder):
    assert "xm node merge" in node.run("node", "archive", "Bob", "--into", "Robert").stderr
    holder("update", name="crm").update("Robert", {"age": 40})
    printed = node.run("node", "merge", "Bob", "--into", "Robert").stdout
    assert 'clash in city: kept "Oslo", not "Rome"' in printed and 'moved phone: "555"' in printed
    header, first, *rest = node.run("node", "history", "Robert").stdout.splitlines()
    assert "BY" in header.split() and " owner " in first and any(" crm (node " in line for line in rest)
    assert " merged" in node.run("node", "history", bob).stdout
