"""No click does more than its page showed, and no typed text is lost."""

import pytest
from nodes import wait_for

from xm.errors import InvalidInput

SCHEMA = "objects:\n  Person:\n    fields:\n      name: {type: str, required: true}\n      age: {type: str}\n"
NO_AGE = SCHEMA.replace("      age: {type: str}\n", "")


def test_a_dialog_ends_with_its_page(page, node, owner, new_space, connect, ada):
    other = connect(elsewhere := new_space(node))
    other.call("import", text=node.run("export").stdout)
    page.go("browse", space=elsewhere.space)
    page.run(f"location.hash = '#/record?space={node.space}&id={ada}'")
    page.press("Delete")
    page.sees_in_dialog("Delete Ada?")
    page.run("window.stale = document.querySelector('dialog .primary')")
    page.driver.back()
    page.sees("3 records")
    assert not page.run("return document.querySelector('dialog')")
    page.run("stale.click()")
    page.press("Graph")
    page.sees("person · 1")
    assert (owner.nodes()["total"], other.nodes()["total"]) == (3, 3)


def test_undoing_an_import_counts_all_that_goes_and_can_be_redone(page, owner):
    owner.call(
        "import", text="name\n" + "".join(f"item {n}\n" for n in range(1_200)), format="csv", type="item"
    )
    page.go("record", id=owner.get("item 7")["id"])
    page.press("Undo")
    page.confirm("Undo", "1,200 records deleted", "and 1,180 more")
    page.sees("Undone.", "Its last values")
    assert owner.nodes()["total"] == 0
    page.press("Redo")
    page.confirm("Redo", "1,200 records created")
    page.sees("Redone.")
    assert owner.nodes()["total"] == 1_200


def test_a_deletion_lists_its_links_holds_to_them_and_is_restored(page, owner, ada):
    page.go("record", id=ada)
    page.press("Delete")
    page.sees_in_dialog("1 record deleted, 1 link ended", "Ada member → Core")
    owner.link("Ada", "Harbour", "visits")
    page.confirm("Delete")
    page.confirm("Delete", "something changed", "2 links ended", "Ada visits → Harbour")
    page.sees("Deleted.")
    owner.delete("Harbour")
    page.go("browse")
    page.press("Deleted")
    page.type("Search the deleted records", "oslo\n")
    wait_for(lambda: "Harbour" not in page.text and "Ada" in page.text)
    owner.call("undo")
    page.press("Restore", beside="Ada")
    page.confirm("Restore", "1 record created, 2 links made")
    page.sees("restored")
    assert owner.links("Ada")["total"] == 2


def test_a_double_click_decides_one_proposal(page, owner, guest, ada):
    proposer = guest("read,propose")
    for name in ("Core", "Harbour"):
        proposer.update(name, {"motto": "go"})
    page.go("review")
    page.press("Accept", beside="Core", times=2)
    page.sees("Accepted.")
    assert owner.call("proposal.list")["total"] == 1 and "motto" not in owner.get("Harbour")["properties"]


def test_a_proposal_whose_outcome_has_changed_is_shown_again(page, owner, guest, ada):
    guest("read,propose").update("Ada", {"city": "Rome"})
    page.go("review")
    owner.update("Ada", {"city": "Bern"})
    page.press("Accept")
    page.sees("something changed", "Bern")
    assert owner.get("Ada")["properties"]["city"] == "Bern"
    page.press("Accept")
    page.sees("Accepted.")


@pytest.mark.parametrize("what", ["data", "text"])
def test_a_migration_is_tried_again_after_a_change(page, owner, what):
    owner.call("schema.apply", text=SCHEMA)
    owner.create("Person", {"name": "Ada", "age": "36"})
    page.go("review", tab="migration")
    page.type("Schema", NO_AGE)
    page.press("Drop what does not fit")
    page.press("Dry run")
    page.sees("values dropped: 1")
    if what == "data":
        owner.create("Person", {"name": "Bo", "age": "5"})
    else:
        page.type("Schema", NO_AGE + "      town: {type: str}\n")
    page.press("Accept")
    page.sees("something changed", "values dropped: 2" if what == "data" else "Person.town")
    assert owner.get("Ada")["properties"]["age"] == "36"
    page.press("Accept")
    page.sees("Accepted.")
    assert "age" not in owner.get("Ada")["properties"]


def test_an_edit_outlives_its_page_and_another_s_change(page, owner, ada):
    page.go("record", id=ada)
    page.press("Edit")
    page.type("city", "Rome")
    page.press("Browse")
    page.go("record", id=ada)
    page.reload()
    page.sees("not saved yet")
    owner.update(ada, {"city": "Bern", "salary": "1"})
    page.press("Save")
    page.sees("Someone changed this record", "Bern")
    assert (page.value("city"), page.value("salary")) == ("Rome", "1")
    assert owner.get(ada)["properties"]["city"] == "Bern"
    page.press("Save")
    page.sees("Saved.")
    assert owner.get(ada)["properties"] == {"name": "Ada", "city": "Rome", "salary": "1"}
    page.press("Edit")
    page.type("city", "Lima")
    owner.delete(ada)
    page.go("record", id=ada)
    page.sees("deleted while you were editing", "Lima")


@pytest.mark.parametrize("name", ["city", " City"])
def test_a_new_field_does_not_overwrite_one(page, owner, ada, name):
    page.go("record", id=ada)
    page.press("Edit")
    page.type("New field", name)
    page.type("Its value", "Rome")
    page.press("Save")
    page.sees("already")
    assert owner.get(ada)["version"] == 1


@pytest.mark.parametrize("names", ["salary city", "salary;city"])
def test_two_fields_in_one_name_are_refused_on_the_command_line_too(owner, ada, names):
    with pytest.raises(InvalidInput, match="each field by itself"):
        owner.share("read", hide=[names])
