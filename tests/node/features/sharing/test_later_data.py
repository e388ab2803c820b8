"""A link gains nothing from what comes after it, even under a name that it once covered."""

import json
from copy import deepcopy

import pytest

from xm.errors import Denied

from .conftest import STAFF

PAIR = {"objects": {role: {"type": "Person", "on_delete": "cascade"} for role in ("a", "b")}}
TEXT = {"type": "str"}


def declare(owner, *, relations=None, fields=None, objects=None):
    schema = deepcopy(STAFF)
    schema["objects"]["Person"]["fields"] |= fields or {}
    schema["objects"] |= objects or {}
    schema["relations"] |= relations or {}
    owner.call("schema.apply", text=json.dumps(schema), allow_loss=True)


def link_types(client):
    return sorted(link["type"] for link in client.links()["items"])


def test_hide_shows_only_the_link_types_that_existed(staff, holder):
    staff.link("Ada", "Bo", "knows")
    declare(staff, relations={"Mentor": PAIR})
    reader = holder("read,create", hide=["salary"])
    declare(staff)
    declare(staff, relations={"Mentor": PAIR, "Rival": PAIR})
    for type_ in ("knows", "sues", "Mentor", "Rival"):
        staff.link("Bo", "Ada", type_)

    assert link_types(reader) == ["Membership", "knows", "knows"]
    assert list(reader.schema()["relations"]) == ["Membership"]
    assert reader.call("cap.inspect")["link_types"] == ["Membership", "Mentor", "knows"]
    for type_ in ("sues", "unheard-of"):
        with pytest.raises(Denied, match="does not cover links"):
            reader.link("Ada", "Bo", type_)


def test_hide_shows_only_the_roles_that_existed(staff, holder):
    reader = holder(hide=["salary"])
    roles = STAFF["relations"]["Membership"]["objects"] | {
        "judge": {"type": "Person", "on_delete": "nullify"}
    }
    declare(staff, relations={"Membership": {"objects": roles}})
    staff.call("link.create", type="Membership", roles={"member": "Bo", "team": "Core", "judge": "Ada"})
    assert [list(link["roles"]) for link in reader.links()["items"]] == [["member", "team"]] * 2


@pytest.mark.parametrize("rollbacks", [1, 2])
def test_a_field_that_was_rolled_back_comes_again_as_another(staff, holder, rollbacks):
    declare(staff, fields={"note": TEXT})
    staff.update("Ada", {"note": "harmless"})
    readers = [holder(fields=["name", "note"]), holder(hide=["salary", "city"])]
    if rollbacks == 2:
        declare(staff)
    for _ in range(rollbacks):
        staff.call("schema.rollback", allow_loss=True)
    declare(staff, fields={"note": TEXT})
    staff.update("Ada", {"note": "secret"})
    assert [reader.get("Ada")["properties"] for reader in readers] == [{"name": "Ada"}] * 2


@pytest.mark.parametrize("again", [True, False])
def test_a_type_that_was_rolled_back_keeps_its_records_but_not_its_links(staff, holder, again):
    more = {
        "objects": {"Case": {"fields": {"name": TEXT}, "primary_key": ["name"]}},
        "relations": {"Rival": PAIR},
    }
    declare(staff, **more)
    staff.create("Case", {"name": "old"})
    rivalry = staff.link("Ada", "Bo", "Rival")
    readers = [holder(types=["Case"]), holder(hide=["salary"])]
    staff.call("schema.rollback")
    if again:
        declare(staff, **more)
    staff.create("Case", {"name": "new"})

    assert staff.nodes("Case")["total"] == holder(types=["Case"]).nodes()["total"] == 2
    assert staff.call("link.create", type="Rival", roles={"a": "Ada", "b": "Bo"})["id"] == rivalry["id"]
    assert [reader.nodes("Case")["total"] for reader in readers] == [0, 0]
    assert link_types(readers[1]) == ["Membership"]
    assert staff.call("doctor.check")["healthy"]


def test_a_rollback_leaves_a_link_what_the_migration_did_not_add(owner, holder):
    owner.create("Person", {"name": "Ada", "city": "Oslo"})
    declare(owner)
    owner.create("note", {"name": "later"})
    reader = holder(types=["Person", "note"], fields=["name", "city", "salary"])
    owner.call("schema.rollback")
    owner.update("Ada", {"salary": 5})
    assert [each["properties"] for each in reader.nodes()["items"]] == [
        {"name": "Ada", "city": "Oslo"},
        {"name": "later"},
    ]
