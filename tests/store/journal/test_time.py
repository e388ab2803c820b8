import pytest

from xm.errors import Denied, InvalidInput, NotFound

from ..office import links, month, put, rows, staff, values

TEAMS_OF_ADA = """
    SELECT ?team ?from ?until {
      ?ada xm:name "Ada" . ?t xm:name ?team
      GRAPH xmh:graph {
        [] rdf:subject ?m ; rdf:predicate xm:member ; rdf:object ?ada .
        ?s rdf:subject ?m ; rdf:predicate xm:team ; rdf:object ?t ; xmh:from ?from
        OPTIONAL { ?s xmh:until ?until }
      }
    } ORDER BY ?from"""


def test_the_newer_statement_is_current_and_the_older_is_history(free, node):
    free.create("habit", {"name": "tea", "sugar": True}, at=month(1), source="Takes sugar")
    free.update("tea", {"sugar": False}, at=month(3), source="Stopped taking sugar")
    assert free.get("tea")["properties"]["sugar"] is False
    first, second = free.history("tea")["items"]
    assert (first["action"], first["at"], first["source"]) == ("created", month(1), "Takes sugar")
    assert second["diff"] == {"sugar": {"from": True, "to": False}}
    assert second["recorded_at"] > "2025" and second["by"]["node"] == node.status["node_id"]
    query = "SELECT ?text { GRAPH xmh:graph { [] rdf:predicate xm:sugar ; xmh:until [] ; xmh:source ?text } }"
    assert rows(free, query) == [("Takes sugar",)]


def test_a_late_value_fills_in_the_past_and_displaces_nothing(office, notices):
    office.create("Person", {"name": "Ada", "city": "Rome"}, at=month(5))
    late = office.create("Person", {"name": "Ada", "city": "Oslo", "age": 30}, at=month(2))
    assert (late["properties"]["city"], late["properties"]["age"], late["at"]) == ("Rome", 30, month(2))
    assert "history only" in notices[0]
    assert [values(office, "Person", "city", as_of=month(m)) for m in (1, 2, 5)] == [[], ["Oslo"], ["Rome"]]


def test_a_restated_value_outranks_an_older_report(office):
    for at, city in ((1, "Rome"), (5, "Rome"), (3, "Oslo")):
        office.create("Person", {"name": "Ada", "city": city}, at=month(at))
    assert [values(office, "Person", "city", as_of=month(m)) for m in (4, 6)] == [["Oslo"], ["Rome"]]


def test_a_late_report_goes_to_the_record_that_had_the_key_then(office):
    office.create("Person", {"name": "Ada"}, at=month(1))
    office.delete("Ada", at=month(3))
    office.create("Person", {"name": "Ada", "age": 30}, at=month(2))
    assert values(office, "Person") == []
    office.create("Person", {"name": "Ada"}, at=month(5))
    office.create("Person", {"name": "Ada", "city": "Oslo"}, at=month(2))
    assert values(office, "Person", "city") == [None]
    assert values(office, "Person", "city", as_of=month(2)) == ["Oslo"]


@pytest.mark.parametrize(
    "change",
    [put("Team", name="Core", room="7"), put("Team", room="7") | {"key": {"name": "Core"}}],
)
def test_a_late_report_under_a_former_name_makes_no_second_record(office, change):
    office.create("Team", {"name": "Core"}, at=month(1))
    office.update("Core", {"name": "Platform"}, at=month(5))
    office.apply([change], at=month(3))
    assert [team["properties"] for team in office.nodes()["items"]] == [{"name": "Platform", "room": "7"}]


@pytest.mark.parametrize(
    "later_fact",
    [
        lambda client: client.update("Ada", {"age": 30}, at=month(6)),
        lambda client: client.link("Ada", "Bo", "knows", at=month(6)),
    ],
)
def test_a_late_delete_holds_until_the_next_fact_about_the_record(office, later_fact):
    staff(office, at=month(1))
    office.link("Ada", "Core", "Membership", at=month(2))
    later_fact(office)
    assert office.delete("Ada", at=month(4))["deleted"] is False
    assert [values(office, "Person", as_of=month(m)) for m in (3, 5, 6)] == [
        ["Ada", "Bo"],
        ["Bo"],
        ["Ada", "Bo"],
    ]
    assert links(office, as_of=month(3)) == [("Ada", "Core")]
    assert links(office, as_of=month(5)) == links(office, type="Membership") == []


def test_a_name_that_was_only_implied_yields_to_a_reported_one(office):
    staff(office)
    office.link("Ada", "Core", "Membership", at=month(5))
    office.update("Core", {"name": "Kernel"}, at=month(2))
    assert links(office, as_of=month(6)) == [("Ada", "Kernel")]
    assert links(office) == [("Ada", "Core")]


def test_a_migration_does_not_outrank_a_late_delete(free):
    free.create("Person", {"name": "Ada"}, at=month(1))
    fields = "{name: {type: str}, level: {type: int, required: true, default: 1}}"
    free.call("schema.apply", text=f"objects: {{Person: {{fields: {fields}, primary_key: name}}}}")
    assert free.delete("Ada", at=month(2))["deleted"] is True


@pytest.mark.parametrize("order", [(1, 3, 5), (5, 3, 1), (1, 5, 3), (3, 5, 1)])
def test_where_she_worked_before_is_a_query_in_whatever_order_it_was_told(office, order):
    staff(office)
    for at in order:
        office.link("Ada", {1: "Core", 3: "Ops", 5: "Web"}[at], "Membership", at=month(at))
    assert links(office) == [("Ada", "Web")]
    assert rows(office, TEAMS_OF_ADA) == [
        ("Core", month(1), month(3)),
        ("Ops", month(3), month(5)),
        ("Web", month(5), None),
    ]


def test_a_late_unlink_shortens_a_link_that_has_been_replaced(office):
    staff(office)
    office.link("Ada", "Core", "Membership", at=month(1))
    office.link("Ada", "Ops", "Membership", at=month(5))
    office.unlink("Ada", "Core", "Membership", at=month(3))
    assert rows(office, TEAMS_OF_ADA) == [("Core", month(1), month(3)), ("Ops", month(5), None)]


@pytest.fixture
def rebooked(office):
    """Bo took over Ada's desk before she left, but that was told last."""
    staff(office)
    office.link("1,A", "Ada", "Booking", at=month(1))
    office.delete("Ada")
    office.link("1,A", "Bo", "Booking", at=month(3))
    return office


def test_emptying_a_role_does_not_revive_a_replaced_link(rebooked):
    assert links(rebooked) == [("1,A", "Bo")]


def test_emptying_a_role_does_not_revive_a_replaced_link_in_the_history_graph(rebooked):
    query = """SELECT ?from { GRAPH xmh:graph {
                 ?s rdf:predicate xm:desk ; xmh:from ?from FILTER NOT EXISTS { ?s xmh:until [] } } }"""
    assert rows(rebooked, query) == [(month(3),)]


READS = {
    "get": lambda client, **when: client.get("Core", **when),
    "nodes": lambda client, **when: client.nodes("Team", {"name": "Core"}, **when),
    "links": lambda client, **when: client.links("Ada", **when),
    "backlinks": lambda client, **when: client.backlinks("Ada", **when),
    "path": lambda client, **when: client.path("Ada", "Core", **when),
    "search": lambda client, **when: client.search("core", **when),
    "ask": lambda client, **when: client.ask("core", **when),
    "sparql": lambda client, **when: client.sparql("SELECT ?n { [] xm:team/xm:name ?n }", **when),
}


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_every_read_can_look_back_but_only_with_the_history_permission(office, guest, read):
    staff(office, at=month(1))
    office.link("Ada", "Core", "Membership", at=month(1))
    then = read(office)
    assert "Core" in str(then)
    office.update("Core", {"name": "Platform"}, at=month(3))
    office.delete("Platform", at=month(4))
    assert read(guest("read", "query", "history"), as_of=month(2)) == then
    with pytest.raises(Denied, match="'history'"):
        read(guest("read", "query"), as_of=month(2))


def test_history_needs_its_permission_and_stays_out_of_the_default_graph(office, guest):
    office.create("Person", {"name": "Ada", "city": "Oslo"})
    office.update("Ada", {"city": "Rome"})
    reader, anywhere = guest("read", "query"), "SELECT ?p { GRAPH ?g { ?s ?p 'Oslo' } }"
    assert len(rows(office, anywhere)) == 1
    assert rows(reader, anywhere) == rows(office, "SELECT ?p { ?s ?p 'Oslo' }") == []
    with pytest.raises(Denied, match="'history'"):
        reader.history("Ada")


def test_a_deleted_record_keeps_its_history(office):
    office.create("Person", {"name": "Ada"}, at=month(2))
    office.delete("Ada")
    assert [event["action"] for event in office.history("Ada")["items"]] == ["created", "deleted"]
    with pytest.raises(NotFound):
        office.get("Ada", as_of=month(1))


def test_a_future_time_needs_admin(office, guest):
    writer, change = guest("read", "write"), put("Person", name="Ada")
    with pytest.raises(Denied, match="future"):
        writer.apply([change], at="2999-01-01")
    with pytest.raises(Denied, match="future"):
        writer.apply([change | {"at": "2999-01-01"}])
    assert office.create("Person", {"name": "Ada"}, at="2999-01-01")["at"] == "2999-01-01T00:00:00Z"


def test_a_time_with_two_readings_is_refused(office):
    with pytest.raises(InvalidInput, match="01/02/2024"):
        office.create("Person", {"name": "Ada"}, at="01/02/2024")
