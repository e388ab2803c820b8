import pytest

from xm.errors import Conflict, Denied, InvalidInput, NotFound

from ..office import OFFICE, last_batch, link, links, month, put, rows, staff, values


def undo(client, batch=None, **options):
    return client.call("undo", batch=batch, **options)


def state(client):
    triples = rows(client, "SELECT ?s ?p ?o { ?s ?p ?o FILTER (?p != dcterms:modified) } ORDER BY ?s ?p ?o")
    return [(item["id"], item["properties"]) for item in client.nodes()["items"]], links(client), triples


@pytest.mark.parametrize(
    "change",
    [
        put("Person", name="Cy"),
        put("Person", name="Ada", city="Oslo", status=None),
        {"op": "put", "ref": "Core", "values": {"name": "Platform"}},
        {"op": "delete", "ref": "Ada"},
        link("Membership", member="Ada", team="Ops"),
        link("Membership", member="Ada", team="Core") | {"op": "unlink"},
        link("knows", source="Ada", target="Bo"),
    ],
)
def test_undo_takes_a_change_back_and_undoing_that_restores_it(office, change):
    staff(office)
    office.link("Ada", "Core", "Membership")
    office.link("1,A", "Ada", "Booking")
    before = state(office)
    batch = office.apply([change])["id"]
    after = state(office)
    assert undo(office, dry_run=True)["undone"] == batch
    assert state(office) == after != before
    undone = undo(office)
    assert state(office) == before
    undo(office, undone["id"])
    assert state(office) == after


def test_repeated_undo_walks_back_and_versions_only_rise(free):
    free.create("note", {"name": "n", "text": "a"})
    free.update("n", {"text": "b"})
    assert undo(free)["changes"][0]["diff"] == {"text": {"from": "b", "to": "a"}}
    assert free.get("n")["version"] == 3
    assert undo(free)["changes"][0]["label"] == "n"
    assert free.history("n")["items"][0]["undone"] is True
    with pytest.raises(NotFound, match="nothing that can be undone"):
        undo(free)


def test_an_older_batch_can_be_undone_only_while_nothing_later_builds_on_it(office):
    created = office.apply([put("Person", name="Ada")])["id"]
    city = office.apply([put("Person", name="Ada", city="Oslo")])["id"]
    age = office.apply([put("Person", name="Ada", age=30)])["id"]
    office.update("Ada", {"age": 31})
    for batch in (created, age):
        with pytest.raises(Conflict, match="undo that first"):
            undo(office, batch)
    undo(office, city)
    assert office.get("Ada")["properties"] == {"name": "Ada", "status": "active", "age": 31}
    with pytest.raises(Conflict, match="already undone"):
        undo(office, city)


@pytest.mark.parametrize(
    ("first", "then", "cause"),
    [
        (put("Person", name="Cy"), [link("knows", source="Cy", target="Bo")], "linked since"),
        (
            put("Person", name="Cy"),
            [
                link("knows", source="Cy", target="Bo"),
                link("knows", source="Cy", target="Bo") | {"op": "unlink"},
            ],
            "linked since",
        ),
        ({"op": "delete", "ref": "Bo"}, [put("Person", name="bo")], "now has the key"),
        (
            link("Membership", member="Ada") | {"op": "unlink"},
            [{"op": "delete", "ref": "Core"}],
            "deleted since",
        ),
        (
            link("Membership", member="Ada") | {"op": "unlink"},
            [link("Membership", member="Ada", team="Ops")],
            "another link",
        ),
    ],
)
def test_an_undo_that_would_break_a_rule_changes_nothing(office, first, then, cause):
    staff(office)
    office.link("Ada", "Core", "Membership")
    batch = office.apply([first])["id"]
    for change in then:
        office.apply([change])
    before = office.nodes(), office.links()
    with pytest.raises(Conflict, match=cause):
        undo(office, batch)
    assert (office.nodes(), office.links()) == before


def test_undo_leaves_no_past_link_without_its_record(office):
    staff(office)
    earliest = office.apply([link("knows", source="Ada", target="Bo")], at=month(1))["id"]
    office.link("Ada", "Core", "Membership", at=month(2))
    with pytest.raises(Conflict, match="linked since"):
        undo(office, earliest)


def test_an_update_cannot_be_restored_before_its_record(free):
    free.create("note", {"name": "n"})
    free.update("n", {"text": "b"})
    update, creation = undo(free)["id"], undo(free)["id"]
    with pytest.raises(Conflict, match="restore that first"):
        undo(free, update)
    undo(free, creation)
    undo(free, update)
    assert values(free, "note", "text") == ["b"]


def test_a_link_made_again_after_an_undo_is_never_doubled(office):
    staff(office)
    office.link("Ada", "Bo", "knows")
    undone = undo(office)["id"]
    office.link("Ada", "Bo", "knows")
    with pytest.raises(Conflict):
        undo(office, undone)
    assert links(office) == [("Ada", "Bo")]


def test_undo_restores_nothing_that_the_present_schema_refuses(free):
    free.apply([put("Person", name="Ada"), put("Team", name="Core"), put("Person", name="Bo", age="old")])
    free.link("Ada", "Core", "Membership")
    unlinked = free.apply([link("Membership", source="Ada", target="Core") | {"op": "unlink"}])["id"]
    deleted = free.apply([{"op": "delete", "ref": "Bo"}])["id"]
    free.call("schema.apply", text=OFFICE)
    for batch in (unlinked, deleted):
        with pytest.raises(Conflict, match="present schema"):
            undo(free, batch)
    with pytest.raises(InvalidInput, match="schema rollback"):
        undo(free)


def test_a_guest_undoes_its_own_last_batch_with_the_permissions_that_it_takes(office, guest):
    writer, creator = guest("read", "write", "history"), guest("read", "create", "history")
    writer.create("Person", {"name": "Ada"})
    creator.create("Person", {"name": "Bo"})
    office.create("Person", {"name": "Cy"})
    with pytest.raises(Denied, match="'delete'"):
        undo(creator)
    undo(writer)
    assert values(office, "Person") == ["Bo", "Cy"]
    with pytest.raises(NotFound):
        undo(guest("read", "write", "history", types=["Team"]), last_batch(office, "Cy"))
