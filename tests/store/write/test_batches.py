import pytest

from xm.errors import Conflict, Denied, InvalidInput, NotFound

from ..office import link, links, month, put, staff, values

DELETE_BO = {"op": "delete", "type": "Person", "key": {"name": "Bo"}}


def test_changes_apply_in_order_and_return_their_diff(office):
    office.apply(
        [
            put("Person", name="Bo"),
            put("Team", name="Core", room="1"),
            link("Membership", member="Bo", team="Core"),
        ]
    )
    platform = {"name": "Platform"}
    changes = office.apply(
        [
            put("Person", name="Ada", city="Oslo"),
            {"op": "put", "type": "Team", "key": {"name": "Core"}, "values": platform | {"room": None}},
            link("Membership", member={"name": "Ada"}, team=platform),
            link("Membership", member={"name": "Bo"}, team=platform) | {"op": "unlink"},
            DELETE_BO,
            put("Person", name="Ada", city="Oslo"),
        ]
    )["changes"]
    actions = ["created", "updated", "linked", "unlinked", "deleted", "unchanged"]
    assert [change["action"] for change in changes] == actions
    assert changes[1]["diff"] == {
        "name": {"from": "Core", "to": "Platform"},
        "room": {"from": "1", "to": None},
    }
    assert links(office) == [("Ada", "Platform")]


def test_one_bad_change_stops_the_whole_batch_and_is_named(office):
    with pytest.raises(NotFound, match=r"\(change 2\)") as raised:
        office.apply([put("Person", name="Ada"), DELETE_BO])
    assert raised.value.details["change"] == 2
    assert office.nodes()["total"] == 0


def test_an_empty_batch_is_no_success(office):
    with pytest.raises(InvalidInput, match="no changes"):
        office.apply([])


def test_a_dry_run_shows_the_diff_and_keeps_nothing(office):
    batch = [put("Person", name="Ada"), put("Person", name="Ada", age=3)]
    preview = office.apply(batch, dry_run=True, idempotency_key="k")
    assert (preview["dry_run"], office.nodes()["total"]) == (True, 0)
    done = office.apply(batch, idempotency_key="k")
    assert [c["diff"] for c in preview["changes"]] == [c["diff"] for c in done["changes"]]
    assert values(office, "Person", "age") == [3]


def test_an_idempotency_key_repeats_the_result_and_not_the_write(office, guest):
    batch = [put("Expense", title="Lunch", amount=12)]
    first = office.apply(batch, idempotency_key="k")
    assert office.apply(batch, idempotency_key="k") == first
    with pytest.raises(Conflict, match="different write"):
        office.apply([put("Expense", title="Taxi", amount=9)], idempotency_key="k")
    assert values(office, "Expense", "title") == ["Lunch"]
    assert guest("create").apply(batch, idempotency_key="k")["id"] != first["id"]


def test_a_failed_batch_does_not_use_up_its_idempotency_key(office):
    with pytest.raises(NotFound):
        office.apply([DELETE_BO], idempotency_key="k")
    staff(office)
    office.apply([DELETE_BO], idempotency_key="k")
    assert values(office, "Person") == ["Ada"]


def test_an_expected_version_stops_the_second_of_two_writers(office):
    office.create("Person", {"name": "Ada"}, expected_version=0)
    office.update("Ada", {"city": "Oslo"}, expected_version=1)
    for stale in (
        lambda: office.create("Person", {"name": "Ada"}, expected_version=0),
        lambda: office.update("Ada", {"city": "Rome"}, expected_version=1),
        lambda: office.delete("Ada", expected_version=1),
    ):
        with pytest.raises(Conflict, match="is at version 2"):
            stale()
    assert values(office, "Person", "city") == ["Oslo"]


def rename(old, new):
    return {"op": "put", "type": "Team", "key": {"name": old}, "values": {"name": new}}


def test_a_rename_keeps_identity_and_links_and_frees_the_old_key(office):
    staff(office)
    office.link("Ada", "Core", "Membership")
    core = office.get("Core")["id"]
    office.apply([rename("core", "Platform")])
    assert office.get("Platform")["id"] == core
    assert links(office) == [("Ada", "Platform")]
    assert office.create("Team", {"name": "Core"})["id"] != core


def test_a_rename_needs_its_record_and_a_free_key(office):
    staff(office)
    with pytest.raises(Conflict, match="already has the key"):
        office.apply([rename("Core", "OPS")])
    with pytest.raises(NotFound):
        office.apply([rename("Gone", "New")])
    office.apply([rename("Core", "CORE"), rename("new", "New")])
    assert values(office, "Team") == ["CORE", "Ops", "Web", "New"]


def test_a_keyless_record_is_named_by_ref(office):
    first, _ = (office.create("Expense", {"title": "Lunch", "amount": 1})["id"] for _ in range(2))
    office.apply([{"op": "put", "ref": first, "values": {"amount": 2}}])
    assert values(office, "Expense", "amount") == [2.0, 1.0]


@pytest.mark.parametrize(
    ("change", "needed"),
    [
        (put("Person", name="Cy"), "create"),
        (put("Person", name="Ada", age=3), "update"),
        (DELETE_BO, "delete"),
        (link("Membership", member="Bo", team="Ops"), "create"),
        (link("Membership", member="Ada", team="Core") | {"op": "unlink"}, "delete"),
        (link("Membership", member="Ada", team="Ops"), "delete"),
    ],
)
def test_each_remote_change_needs_its_own_permission(office, guest, change, needed):
    staff(office)
    office.link("Ada", "Core", "Membership")
    before = office.nodes(), office.links()
    allowed = put("Team", name="Core", room="2") if needed == "create" else put("Team", name="New")
    with pytest.raises(Denied, match=f"^capability does not permit '{needed}' operation"):
        guest(*{"read", "create", "update", "delete"} - {needed}).apply([allowed, change])
    assert (office.nodes(), office.links()) == before
    assert guest("read", "write").apply([allowed, change])["changes"][1]["action"] != "unchanged"


def test_a_writer_that_cannot_read_gets_only_ids(office, guest, peer):
    ada = office.create("Person", {"name": "Ada", "city": "Oslo"})
    assert guest("update").apply([put("Person", name="Ada", city="Rome")])["changes"] == [{"id": ada["id"]}]
    assert office.get("Ada")["updated_by"]["node"] == peer.status["node_id"]


def test_a_late_report_does_not_show_a_deleted_record_without_history(office, guest):
    office.create("Person", {"name": "Ada", "city": "Oslo"}, at=month(1))
    office.delete("Ada")
    assert "Oslo" not in str(guest("read", "write").create("Person", {"name": "Ada"}, at=month(2)))
