import pytest

from xm.errors import Conflict, InvalidInput, NotFound

from ..office import link, links, rows, staff


@pytest.fixture(autouse=True)
def staffed(office):
    staff(office)


def test_from_and_to_take_the_roles_that_their_types_fit(office):
    made = office.link("Core", "Ada", "membership")
    assert {role: end["label"] for role, end in made["roles"].items()} == {"member": "Ada", "team": "Core"}
    query = "SELECT ?p ?t { [] a xm:Membership ; xm:member/xm:name ?p ; xm:team/xm:name ?t }"
    assert rows(office, query) == [("Ada", "Core")]


def test_roles_may_be_named_in_whole_or_in_part(node, office):
    roles = ("--role", "author=Bo", "--role", "reviewer=Ada", "--role", "team=Ops")
    node.run("link", "create", "-t", "Review", *roles)
    assert (
        "author: Ada" in node.run("link", "create", "Ada", "Bo", "-t", "Review", "--role", "team=Core").stdout
    )
    assert links(office) == [("Ada", "Bo", "Core"), ("Bo", "Ada", "Ops")]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (link("Membership", member="Ada"), "needs a record for team"),
        (link("Membership", member="Ada", team="Bo"), "takes a Team"),
        (link("Membership", member="Ada", squad="Core"), "no role 'squad'"),
        (link("Membership", member="Ada", Member="Bo", team="Core"), "given twice"),
        (link("Review", source="Ada", target="Bo"), "--role"),
        (link("knows", source="Ada"), "two records"),
    ],
)
def test_a_link_that_breaks_its_relation_is_refused(office, change, cause):
    with pytest.raises(InvalidInput, match=cause):
        office.apply([change])


@pytest.mark.parametrize("type_", ["Membership", "likes"])
def test_the_same_link_twice_is_one(office, type_):
    assert office.link("Ada", "Core", type_)["id"] == office.link("ada", "core", type_)["id"]
    office.unlink("Ada", "Core", type_)
    assert links(office) == []
    with pytest.raises(NotFound):
        office.unlink("Ada", "Core", type_)


def test_a_clash_on_a_key_replaces_the_link_which_stays_in_history(office):
    office.link("Ada", "Core", "Membership")
    office.link("Bo", "Core", "Membership")
    changes = office.apply([link("Membership", member="Ada", team="Ops")])["changes"]
    assert [change["action"] for change in changes] == ["unlinked", "linked"]
    assert links(office) == [("Ada", "Ops"), ("Bo", "Core")]
    events = [(e["action"], e["link"]["target"]["label"]) for e in office.history("Ada")["items"][1:]]
    assert events == [("linked", "Core"), ("unlinked", "Core"), ("linked", "Ops")]


def test_deleting_a_record_drops_cascade_links_and_empties_nullify_roles(office):
    office.link("Ada", "Core", "Membership")
    office.link("Bo", "Ada", "knows")
    office.link("1,A", "Ada", "Booking")
    office.delete("Ada")
    assert links(office) == [("1,A",)]
    assert rows(office, "SELECT ?user { ?b a xm:Booking OPTIONAL { ?b xm:user ?user } }") == [(None,)]
    office.delete("1,A")
    assert links(office) == []


def test_a_nullify_role_may_be_left_out_and_filled_later(office):
    office.apply([link("Booking", desk={"floor": 1, "label": "a"}, user=None)])
    assert links(office) == [("1,A",)]
    office.link("1,A", "Bo", "Booking")
    assert links(office) == [("1,A", "Bo")]


def test_an_unlink_may_leave_out_roles_while_one_link_fits(office):
    office.apply([link("Membership", member=name, team="Core") for name in ("Ada", "Bo")])
    with pytest.raises(Conflict, match="name more of their roles"):
        office.call("link.delete", type="Membership", roles={"team": "Core"})
    office.call("link.delete", type="Membership", roles={"member": "Bo"})
    assert links(office) == [("Ada", "Core")]
