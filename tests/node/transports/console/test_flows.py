"""What an owner does in the console, in a real browser."""

from datetime import datetime
from itertools import combinations

import pytest
from node.features.language.replies import SHOP
from nodes import wait_for
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from xm.errors import Conflict, Denied

SCHEMA = "objects:\n  Person:\n    fields:\n      name: {type: str, required: true}\n      age: {type: str}\n"
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


def test_every_page_of_an_empty_space_says_so(page):
    page.go("home")
    page.sees("Nothing is remembered here", f"xm --space {page.space} node create")
    for place, terms, words in [
        ("graph", {}, "No types yet"),
        ("search", {"q": "tea"}, "Nothing matches"),
        ("ask", {"tab": "jobs"}, "No jobs"),
        ("review", {}, "No proposals wait"),
        ("review", {"tab": "promotions"}, "No promotions wait"),
        ("review", {"tab": "duplicates"}, "No offers to merge"),
        ("browse", {"deleted": "yes"}, "No deleted records"),
        ("devices", {}, "This is your only device"),
        ("devices", {"tab": "unsent"}, "No writes wait"),
        ("devices", {"tab": "relays"}, "No relay"),
        ("record", {"id": "0" * 24}, "No such record"),
        ("nowhere", {}, "No such page"),
    ]:
        page.go(place, **terms)
        page.sees(words)


def test_a_record_is_found_edited_and_the_edit_undone(page, owner, ada):
    page.go("browse")
    page.press("person")
    page.press("Ada")
    page.sees("Ada is in Oslo", "member", "By you with node.create, recorded")
    page.press("Edit")
    page.type("city", "Rome")
    page.press("Save")
    page.sees("updated", "Rome")
    assert owner.get(ada)["properties"] == {"name": "Ada", "city": "Rome", "salary": "9000"}
    page.press("Undo", beside="Rome")
    page.confirm("Undo", "1 record updated")
    page.sees("Undone.")
    assert owner.get(ada)["properties"]["city"] == "Oslo"


def test_an_edit_keeps_other_values_exact(page, owner):
    values = {"name": "n", "big": 2**62 + 1, "lines": "a\r\nb", "tags": ["x"]}
    id_ = owner.create("note", values)["id"]
    page.go("record", id=id_)
    page.sees(str(values["big"]))
    page.press("Edit")
    page.type("tags", '["x", 9007199254740993]')
    page.press("Save")
    page.sees("Saved.", "updated")
    assert owner.get(id_)["properties"] == values | {"tags": ["x", 9007199254740993]}


def test_a_record_and_a_link_are_made(page, owner, ada):
    page.go("browse", type="office")
    page.press("New record")
    page.type("name", "Hilltop")
    page.type("New field", "floors")
    page.type("Its value", "three")
    page.press("Create")
    page.sees("Created.")
    assert owner.get("Hilltop")["properties"] == {"name": "Hilltop", "floors": "three"}
    page.press("New link")
    page.type("Kind of link", "faces")
    page.type("To", "Harbour")
    page.press("Link")
    page.confirm("Link", "1 link made", "Hilltop faces → Harbour")
    page.sees("Linked.")
    assert owner.links("Hilltop")["total"] == 1
    page.press("End")
    page.confirm("End it", "1 link ended")
    wait_for(lambda: owner.links("Hilltop")["total"] == 0)


def test_a_declared_record_never_takes_the_key_of_another_and_a_relation_has_its_roles(page, owner):
    owner.call("schema.apply", text=SHOP)
    ines, _ = owner.create("Customer", {"name": "Ines", "seats": 1}), owner.create("Agent", {"name": "Ruth"})
    page.go("new", type="Customer")
    page.type("name", "Ines")
    page.type("seats", "5")
    page.press("Create")
    wait_for(lambda: page.run("return document.querySelector('[role=alert]')"))
    assert owner.get("Ines")["properties"]["seats"] == 1
    page.go("record", id=ines["id"])
    page.press("New link")
    page.type("Kind of link", "Account")
    page.type("agent", "Ruth")
    page.press("Link")
    page.confirm("Link", "customer Ines", "agent Ruth")
    wait_for(lambda: owner.links("Ines")["total"] == 1)


def test_back_finds_the_place_in_a_list(page, owner):
    owner.apply([{"op": "put", "type": "note", "values": {"name": f"note {n}."}} for n in range(120)])
    page.go("browse")
    page.press("Next")
    page.sees("note 99.", "Page 2")
    page.run("scrollTo(0, 900)")
    page.press("note 75.")
    page.sees("Values")
    page.driver.back()
    page.sees("note 99.", "Page 2")
    assert "note 0." not in page.text and page.run("return scrollY") == 900


def test_history_has_pages_and_links_do_not_push_values_out(page, owner, ada):
    for n in range(30):
        owner.update(ada, {"city": f"city {n}."})
    owner.apply(
        [{"op": "link", "type": f"kind{n}", "roles": {"source": ada, "target": "Core"}} for n in range(110)]
    )
    page.go("record", id=ada)
    page.sees("city 28.", "31 in all")
    page.run("[...document.querySelectorAll('.timeline ~ .row button')].at(-1).click()")
    page.sees("created", "Page 2")
    page.press("Of its links")
    page.sees("linked", "kind109")


def test_the_graph_draws_every_neighbour_whole_and_apart_and_zooms(page, owner):
    names = [f"Neighbour {n} with a name that is rather too long for one line" for n in range(100)]
    hub = owner.create("team", {"name": "Hub"})["id"]
    owner.apply([{"op": "put", "type": "person", "values": {"name": name}} for name in names])
    owner.apply(
        [{"op": "link", "type": "member", "roles": {"source": name, "target": hub}} for name in names]
    )
    page.go("graph", id=hub)
    page.sees("101 records", *names)

    def frames(selector):
        return page.run(
            f"return [...document.querySelectorAll('{selector}')].map((e) => e.getBoundingClientRect())"
        )

    def overlap(a, b):
        return (
            a["left"] < b["right"]
            and b["left"] < a["right"]
            and a["top"] < b["bottom"]
            and b["top"] < a["bottom"]
        )

    (canvas,), (before,) = frames(".canvas"), frames(".chosen")
    assert canvas["bottom"] <= 900 and overlap(canvas, before)
    assert not any(overlap(*pair) for pair in combinations(frames(".box"), 2))
    page.press("Zoom in")
    assert frames(".chosen")[0]["width"] > before["width"]
    page.press("Show all")
    assert all(overlap(canvas, each) for each in frames(".box"))
    (before,), chosen = frames(".chosen"), page.driver.find_element(By.CLASS_NAME, "chosen")
    ActionChains(page.driver).drag_and_drop_by_offset(chosen, 120, 0).perform()
    assert frames(".chosen")[0]["left"] == pytest.approx(before["left"] + 120, abs=2)


def test_the_pack_is_what_an_agent_gets(page, owner, ada):
    page.go("ask", tab="pack")
    page.type("Topic", "Oslo", Keys.ENTER)
    page.sees("tokens")
    assert page.run("return document.querySelector('pre').textContent") == owner.context("Oslo")["text"]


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


def test_a_link_is_previewed_made_live_used_and_revoked(page, owner, use, ada):
    # Its field is in none of the newest records.
    owner.apply([{"op": "put", "type": "person", "values": {"name": f"p{n}"}} for n in range(60)])
    name, before = f"for-{page.space}", owner.call("cap.list")["total"]
    page.go("sharing", tab="new")
    page.type("Name", name)
    page.type("Expires after", "1")
    page.press("person")
    page.press("salary")
    page.press("Preview")
    page.sees("does not exist yet", "Oslo")
    page.driver.back()
    page.sees("Hide fields")
    assert page.value("Name") == name
    page.press("Preview")
    page.press("Ada")
    page.sees("Values")
    assert not any(hidden in page.text for hidden in ("9000", "Core", "Ada is in Oslo", "Edit"))
    assert owner.call("cap.list")["total"] == before
    page.press("Make it live")
    holder = use(wait_for(lambda: page.run("return document.querySelector('dialog input')?.value")))
    made = owner.call("cap.inspect", ref=name)
    lasts = datetime.fromisoformat(made["expires_at"]) - datetime.fromisoformat(made["created_at"])
    assert lasts.total_seconds() == pytest.approx(86_400, abs=60) and made["last_used_at"] is None
    assert holder.get("Ada")["properties"] == {"name": "Ada", "city": "Oslo"}
    with pytest.raises(Denied):
        holder.delete("Ada")
    page.press("Cancel")
    page.press("Revoke", beside=name)
    page.confirm("Revoke", "It ends now")
    page.sees("Revoked.")
    with pytest.raises(Denied):
        holder.get("Ada")
    page.go("sharing", tab="audit", cap=name)
    page.sees("node.get")
    page.press("Refused")
    page.sees("node.delete")
    wait_for(lambda: "ok" not in page.text.split())


def test_proposals_are_accepted_or_rejected_by_their_diff(page, owner, guest, ada):
    proposer = guest("read,propose")
    for city, verdict, outcome in [("Rome", "Reject", "Oslo"), ("Bern", "Accept", "Bern")]:
        proposer.update("Ada", {"city": city})
        page.go("review")
        page.sees("Oslo", city)
        page.press(verdict)
        page.sees(f"{verdict}ed.")
        assert owner.get(ada)["properties"]["city"] == outcome


def test_a_withdrawn_proposal_is_told_apart(page, owner, holder, ada):
    proposer = holder("read,propose")
    proposer.update("Ada", {"city": "Rome"})
    owner.revoke(proposer.cap)
    page.go("review")
    page.sees("withdrawn", "can no longer be accepted", "Dismiss")
    assert "Accept" not in page.text and "Reject" not in page.text


def test_an_offer_is_merged_or_declined(page, owner):
    for content in ("Billing runs on Postgres", "Keep in mind that billing runs on Postgres"):
        owner.create("note", {"content": content}, memory_type="semantic")
    for content in ("Sam takes sugar in tea", "Sam stopped taking sugar in tea"):
        owner.create("note", {"content": content}, memory_type="semantic")
    page.go("review", tab="duplicates")
    page.press("Both are true", beside="sugar")
    page.sees("Both stay.")
    page.press("Keep the second", beside="Postgres")
    page.confirm("Merge", "Keep in mind")
    page.sees("Merged.")
    assert owner.nodes("note")["total"] == 3
    page.go("review", tab="duplicates")
    page.sees("No offers to merge")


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
    page.sees("Accepted.")
    with pytest.raises(Conflict, match="already"):
        owner.call("instruction.promote", ref=note["id"], text="Other words")
    assert [rule["content"] for rule in owner.instructions()["items"]] == ["Always rebase first"]


def test_stored_markup_stays_text_and_no_page_is_wider_than_a_phone(page, owner, guest):
    values = {"name": MARKUP, "__proto__": "x" * 300, "url": "javascript:alert(3)"}
    id_ = owner.create("note", values, source=MARKUP)["id"]
    owner.link(id_, owner.create("note", {"name": "other"})["id"], "cites")
    guest("read,propose", name=f"<b>{page.space}").update(id_, {"url": MARKUP}, source=MARKUP)
    page.resize(360, 740, dark=True)
    for place, terms, words in [
        ("home", {}, MARKUP),
        ("home", {"tab": "told"}, "onerror"),
        ("browse", {}, MARKUP),
        ("new", {}, "__proto__"),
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
        frames = "[document.documentElement, ...document.querySelectorAll('.table')]"
        assert page.run(f"return {frames}.every((each) => each.scrollWidth <= each.clientWidth)"), place
        assert page.run(
            "return [...document.querySelectorAll('time')].every((t) => t.getClientRects().length < 2)"
        )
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
    page.reload()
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


def test_advice_for_the_command_line_is_reworded_or_left_out(page):
    messages = {
        "it differs; see it again with --dry-run": "it differs",
        "no job 'x'; see 'xm job list'": "no job 'x'",
        "it waits in: a; choose one with --space": "it waits in: a; choose one in the list of spaces",
        "it is off; run 'xm daemon start --http 1'": "it is off; run 'xm daemon start --http 1'",
    }
    script = "import('./wording.js').then(({ plainly }) => arguments[1](arguments[0].map(plainly)))"
    assert page.driver.execute_async_script(script, list(messages)) == list(messages.values())
