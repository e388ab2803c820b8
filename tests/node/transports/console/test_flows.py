"""What an owner does in the console, in a real browser."""

import pytest
from nodes import wait_for
from selenium.webdriver.common.keys import Keys

from xm.errors import Denied

SCHEMA = "objects:\n  Person:\n    fields:\n      name: {type: str, required: true}\n      age: {type: str}\n"
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


@pytest.fixture
def ada(owner):
    ada = owner.create("person", {"name": "Ada", "city": "Oslo", "salary": "9000"}, source="Ada is in Oslo")
    owner.create("team", {"name": "Core"})
    owner.create("office", {"name": "Harbour"})
    owner.link("Ada", "Core", "member")
    owner.link("Core", "Harbour", "sits-in")
    return ada["id"]


def test_every_page_of_an_empty_space_says_so(page):
    page.sees("Nothing is remembered here")
    for place, terms, words in [
        ("graph", {}, "No types yet"),
        ("search", {"q": "tea"}, "Nothing matches"),
        ("ask", {"tab": "jobs"}, "No jobs"),
        ("review", {}, "No proposals wait"),
        ("review", {"tab": "promotions"}, "No promotions wait"),
        ("record", {"id": "0" * 24}, "No such record"),
        ("nowhere", {}, "No such page"),
    ]:
        page.go(place, **terms)
        page.sees(words)


def test_a_record_is_found_edited_and_the_edit_undone(page, owner, ada):
    page.go("browse")
    page.press("person")
    page.press("Ada")
    page.sees("Ada is in Oslo", "member", "History")
    page.press("Edit")
    page.type("city", "Rome")
    page.press("Save")
    page.sees("updated", "Rome")
    assert owner.get(ada)["properties"] == {"name": "Ada", "city": "Rome", "salary": "9000"}
    page.run("document.querySelector('.timeline button').click()")
    wait_for(lambda: "Undo this batch?" in page.text)
    page.press("Undo")
    page.sees("Undone.")
    assert owner.get(ada)["properties"]["city"] == "Oslo"


def test_an_edit_keeps_other_values_exact_and_never_overwrites_a_newer_one(page, owner):
    values = {"name": "n", "big": 2**62 + 1, "lines": "a\r\nb", "tags": ["x"]}
    id_ = owner.create("note", values)["id"]
    page.go("record", id=id_)
    page.sees(str(values["big"]))
    page.press("Edit")
    page.type("tags", '["x", 9007199254740993]')
    page.press("Save")
    page.sees("Saved.", "updated")
    assert owner.get(id_)["properties"] == values | {"tags": ["x", 9007199254740993]}
    page.press("Edit")
    page.type("name", "mine")
    owner.update(id_, {"name": "theirs"})
    page.press("Save")
    page.sees("is at version 3")
    assert owner.get(id_)["properties"]["name"] == "theirs"


def test_a_long_table_has_pages(page, owner):
    owner.apply([{"op": "put", "type": "note", "values": {"name": f"note {n}."}} for n in range(60)])
    page.go("browse")
    page.press("Next")
    page.sees("note 59.", "Page 2")
    assert "note 0." not in page.text


def test_search_and_the_graph_work_by_keyboard(page, ada):
    page.go("browse")
    page.keys("/", "oslo", Keys.ENTER)
    page.sees("keywords", "Ada")
    page.go("search", q="oslo", field="name", value="Nobody")
    page.sees("Nothing matches")
    page.go("graph", id=ada)
    assert "Harbour" not in page.text
    page.run("document.querySelector('.box.chosen').focus()")
    page.keys(Keys.TAB, Keys.ENTER)
    page.sees("Harbour", "sits-in")
    page.press("Schema")
    page.sees("person · 1", "member")


def test_sparql_gives_rows_or_names_the_fault(page, ada):
    page.go("ask", tab="sparql")
    page.type("Query", "SELECT ?city { ?s xm:city ?city }", Keys.CONTROL, Keys.ENTER)
    page.sees("Oslo", "1 row")
    page.type("Query", "SELECT {")
    page.press("Run")
    wait_for(lambda: page.run("return document.querySelector('[role=alert]')"))


def test_a_link_is_previewed_copied_used_and_revoked(page, owner, use, ada):
    page.go("sharing", tab="new")
    page.type("Name", f"for-{page.space}")
    page.press("person")
    page.type("Hide fields", "salary")
    page.press("Make and preview")
    page.sees("You see what the holder", "Oslo")
    page.press("Ada")
    page.sees("Values")
    assert not any(hidden in page.text for hidden in ("9000", "Core", "Ada is in Oslo", "Edit"))
    assert owner.call("cap.inspect", ref=f"for-{page.space}")["last_used_at"] is None
    page.press("Copy link")
    holder = use(wait_for(lambda: page.run("return document.querySelector('dialog input')?.value")))
    assert holder.get("Ada")["properties"] == {"name": "Ada", "city": "Oslo"}
    page.press("Cancel")
    page.press("Revoke")
    wait_for(lambda: "It ends now" in page.text)
    page.press("Revoke")
    page.sees("Revoked.")
    with pytest.raises(Denied):
        holder.get("Ada")
    page.go("sharing", tab="audit", cap=f"for-{page.space}")
    page.sees("node.get")


def test_proposals_are_accepted_or_rejected_by_their_diff(page, owner, guest, ada):
    proposer = guest("read,propose")
    for city, verdict, outcome in [("Rome", "Reject", "Oslo"), ("Bern", "Accept", "Bern")]:
        proposer.update("Ada", {"city": city})
        page.go("review")
        page.sees("Oslo", city)
        page.press(verdict)
        page.sees("No proposals wait")
        assert owner.get(ada)["properties"]["city"] == outcome


def test_a_migration_applies_only_after_its_dry_run(page, owner):
    owner.call("schema.apply", text=SCHEMA)
    owner.create("Person", {"name": "Ada", "age": "36"})
    page.go("review", tab="migration")
    page.type("Schema", SCHEMA.replace("age", "years"))
    page.press("Dry run")
    page.sees("values dropped: 1")
    assert "Accept" not in page.text
    page.type("Plan", "rename: {Person.age: years}")
    page.press("Dry run")
    page.sees("Accept")
    assert "age" in owner.get("Ada")["properties"]
    page.press("Accept")
    page.sees("Accepted.")
    assert owner.get("Ada")["properties"] == {"name": "Ada", "years": "36"}


def test_a_helpful_memory_is_promoted(page, owner):
    note = owner.create("note", {"content": "Rebase first"})
    for _ in range(3):
        owner.feedback(note["id"], helped=True)
    page.go("review", tab="promotions")
    page.type("Wording", "Always rebase first")
    page.press("Accept")
    page.sees("No promotions wait")
    assert [rule["content"] for rule in owner.instructions()["items"]] == ["Always rebase first"]


def test_stored_markup_stays_text_and_no_page_is_wider_than_a_phone(page, owner, guest):
    values = {"name": MARKUP, "__proto__": "x" * 300, "url": "javascript:alert(3)"}
    id_ = owner.create("note", values, source=MARKUP)["id"]
    owner.link(id_, owner.create("note", {"name": "other"})["id"], "cites")
    guest("read,propose", name=f"<b>{page.space}").update(id_, {"url": MARKUP}, source=MARKUP)
    page.resize(360, 740, dark=True)
    for place, terms, words in [
        ("browse", {}, MARKUP),
        ("search", {"q": "onerror"}, MARKUP),
        ("record", {"id": id_}, "__proto__"),
        ("graph", {"id": id_}, MARKUP),
        ("review", {}, MARKUP),
        ("sharing", {"tab": "audit"}, f"<b>{page.space}"),
        ("sharing", {}, "root-cap"),
        ("sharing", {"tab": "new"}, "Permissions"),
    ]:
        page.go(place, **terms)
        page.sees(words)
        assert (
            page.run("return document.querySelectorAll('main :is(img, script, a[href^=java])').length") == 0
        )
        assert page.run("return document.documentElement.scrollWidth <= innerWidth"), place
    assert (
        page.run("try { document.body.innerHTML = '<p>' } catch (error) { return error.name }") == "TypeError"
    )
    assert page.faults()


def test_the_theme_follows_the_system_until_it_is_chosen(page):
    def scheme():
        return page.run("return getComputedStyle(document.documentElement).colorScheme")

    assert scheme() == "light"
    page.resize(1280, 900, dark=True)
    assert scheme() == "dark"
    page.press("Theme")
    page.go("browse")
    assert scheme() == "light"
    page.run("localStorage.removeItem('xm.theme')")


def test_a_sign_in_link_works_once_and_leaves_the_address(page, node):
    url = node.json("ui")["url"]
    page.open(url)
    assert "ticket" not in page.driver.current_url
    page.press("Sign out")
    page.sees("You are not signed in")
    page.open(url)
    page.sees("You are not signed in", "used already")


def test_a_device_takes_edits_and_tells_of_writes_that_wait(browser, new_node):
    home, laptop = new_node(), new_node().start()
    home.listen()
    laptop.run("device", "join", home.run("device", "invite", "laptop").stdout.strip(), "--yes")
    home.stop()
    note = laptop.json("node", "create", "-t", "note", "-p", "name=Offline")
    wait_for(lambda: laptop.json("space", "list")["items"][0]["mirror"]["state"] == "stale")
    browser.open(laptop.json("ui")["url"])
    browser.space = "default"
    browser.sees("Writes that wait for their home node: 1.")
    browser.go("record", id=note["id"])
    browser.sees("Delete")
    browser.driver.get("about:blank")
