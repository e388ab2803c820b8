import json
from datetime import UTC, datetime, timedelta

import pytest
from nodes import Node

import xm

from .memories import EVERYDAY, contents, found, note

STAFF = {
    "objects": {
        "Person": {
            "fields": {"name": {"type": "str"}, "home_city": {"type": "str"}},
            "primary_key": ["name"],
        },
        "Team": {"fields": {"name": {"type": "str"}}, "primary_key": ["name"]},
    },
    "relations": {
        "Membership": {
            "objects": {
                "member": {"type": "Person", "on_delete": "cascade"},
                "team": {"type": "Team", "on_delete": "cascade"},
            }
        }
    },
}


def test_a_record_is_found_by_its_meaning_as_soon_as_it_is_written(client, notices):
    note(client, *EVERYDAY)
    result = client.search("dog damaged furniture")
    assert (contents(result), result["mode"], notices) == ([EVERYDAY[1]], "hybrid", [])
    assert found(client, "dog damaged furniture", without=["meaning"]) == []
    assert found(client, "quantum chromodynamics") == []
    assert client.ask("Who is a musician?")["evidence"][0]["properties"]["content"] == EVERYDAY[3]


def test_a_record_whose_value_the_question_names_beats_one_that_mentions_it(client):
    client.create("remark", {"by": "Mira Holt", "content": "I would take the train, whatever the weather is"})
    client.create("remark", {"by": "Tom", "content": "Mira Holt, take the train"})
    first, second = client.search("Does Mira Holt take the train?", explain=True)["items"]
    assert first["properties"]["by"] == "Mira Holt"
    assert (first["explain"]["entities"], second["explain"]["entities"]) == (0.5, 0)


@pytest.mark.parametrize(
    ("when", "day"),
    [
        ("on 2023-03-05", "2023-03-05"),
        ("on the 5th of March 2023", "2023-03-05"),
        ("on March 5, 2023", "2023-03-05"),
        ("in June", "2023-06-20"),
        ("in 2022", "2022-12-31"),
        ("on February 30, 2023, or in June 2023", "2023-06-20"),
    ],
)
def test_a_date_in_the_question_picks_the_time(client, when, day):
    for at in ("2022-12-31", "2023-03-05", "2023-06-20", "2024-01-09"):
        note(client, "the backup failed", at=f"{at}T10:00:00Z")
    assert client.search(f"What failed {when}?")["items"][0]["at"].startswith(day)


def test_a_relative_date_counts_from_the_time_of_asking(client):
    for days in (1, 40, 0):
        note(client, f"standup {days}", at=(datetime(2024, 3, 10, tzinfo=UTC) - timedelta(days)).isoformat())
    assert found(client, "the standup yesterday", as_of="2024-03-10T12:00:00Z")[0] == "standup 1"


def test_since_and_until_include_their_whole_days(client):
    for day in "123":
        note(client, f"release {day}", at=f"2024-05-0{day}T18:00:00Z")
    assert found(client, "release", since="2024-05-02", until="2024-05-02") == ["release 2"]
    assert found(client, "release", until="2024-05-02T00:00:00Z") == ["release 1"]
    assert client.search("release", since="2024-05-02")["total"] == 2
    with pytest.raises(xm.InvalidInput, match="later than"):
        client.search("release", since="2024-05-03", until="2024-05-01")


def test_a_note_is_dated_by_its_last_change(client):
    client.call("schema.apply", text=json.dumps(STAFF))
    client.create("Person", {"name": "Ada", "home_city": "Oslo"}, at="2020-01-01")
    client.update("Ada", {"home_city": "Lima"}, at="2024-06-01")
    assert found(client, "Lima", since="2024-01-01") == ["Ada"]
    assert found(client, "Lima", until="2023-01-01") == []
    assert "2024-06-01" in client.context("Lima", pools=["notes"])["text"]
    assert "2020-01-01" in client.context("Oslo", as_of="2022-01-01")["text"]


def test_a_reply_is_found_by_its_question_within_the_session_only(client):
    note(client, "Which vendor prints the badges?", session="a")
    note(client, "Nothing to report", session="b")
    note(client, "Kestrel, as always", session="a")
    assert found(client, "badges vendor") == ["Which vendor prints the badges?", "Kestrel, as always"]
    assert found(client, "badges vendor", without=["neighbours"]) == ["Which vendor prints the badges?"]


def test_typed_records_are_found_through_fields_and_relations(client):
    client.call("schema.apply", text=json.dumps(STAFF))
    for name, city in (("Ada", "Oslo"), ("Bo", None), ("Cy", None)):
        client.create("Person", {"name": name, "home_city": city})
    client.create("Team", {"name": "Falcon"})
    client.link("Bo", "Falcon", "Membership")
    assert found(client, "home city")[0] == "Ada"
    assert found(client, "Who is in Falcon?")[:2] == ["Falcon", "Bo"]
    assert found(client, "Falcon", without=["links", "meaning"]) == ["Falcon"]


def test_links_are_followed_two_steps_and_the_type_that_is_asked_for_first(client):
    for name in ("gateway", "ledger", "handbook", "disk", "rack"):
        client.create("thing", {"name": name})
    client.link("gateway", "ledger", "needs")
    client.link("gateway", "handbook", "cites")
    client.link("ledger", "disk", "needs")
    client.link("disk", "rack", "needs")
    ranked = found(client, "What does gateway need?", without=["meaning"])
    assert (ranked[:2], set(ranked[2:])) == (["gateway", "ledger"], {"handbook", "disk"})
    assert found(client, "What does gateway cite?", without=["meaning"])[1] == "handbook"


@pytest.mark.parametrize("context", [{}, {"session": "run"}])
@pytest.mark.parametrize("code", ["E-1042", "ERR_CONN_RESET", "0x80070005", "CVE-2024-3094", "getUserName"])
def test_an_exact_identifier_comes_first(client, code, context):
    wanted = f"After the long weekend the nightly job of the warehouse stopped with {code} and paged someone"
    near = ("E-1043", "ERR_CONN_REFUSED", "0x80070057", "CVE-2024-3095", "getUserId", "plan E took 1042 s")
    note(client, *near[:3], wanted, *near[3:], "connection reset error", **context)
    assert found(client, code)[0] == wanted


@pytest.mark.parametrize(
    ("stored", "sought"),
    [("项目下周发布", "项目发布"), ("Встреча перенесена", "встреча"), ("ฉันชอบกาแฟมาก", "กาแฟ")],
)
def test_other_scripts_match_by_their_words_alone(client, stored, sought):
    note(client, stored, "今天天气很好", "Кошка спит", "วันนี้ฝนตก")
    assert found(client, sought) == [stored]


def test_the_end_of_a_long_record_is_found_and_the_record_is_listed_once(client):
    text = "The committee reviewed the budget. " * 150 + "\n" + "Our puppy chewed the sofa again. " * 20
    note(client, text, EVERYDAY[3])
    assert found(client, "dog damaged furniture") == [text]
    assert client.search("committee")["total"] == 1
    pack = client.context("puppy", budget=400)
    assert "puppy" in pack["text"]
    assert len(json.dumps(pack["items"])) < len(text)


def test_a_restatement_comes_before_what_it_replaced(client):
    note(client, "Takes sugar", at="2024-01-01")
    note(client, "Stopped taking sugar", at="2024-06-01")
    assert found(client, "takes sugar") == ["Stopped taking sugar", "Takes sugar"]
    assert found(client, "takes sugar", without=["freshness"])[0] == "Takes sugar"


def test_about_one_day_a_later_batch_is_fresher_and_a_later_line_is_not(client):
    first, second, third = "Takes sugar", "Takes sugar in tea", "Stopped taking sugar in tea"
    note(client, first, second, at="2024-01-01")
    assert found(client, "takes sugar") == [first, second]
    note(client, third, at="2024-01-01")
    assert found(client, "takes sugar") == [third, first, second]


def test_each_pool_is_searched_alone(client, holder):
    note(client, "we talked about Oslo", session="s")
    client.create("person", {"name": "Ada", "city": "Oslo"})
    client.update("Ada", {"city": "Lima"})
    client.create("office", {"name": "Oslo office"})

    assert found(client, "Oslo", pools=["events"]) == ["we talked about Oslo"]
    assert found(client, "Oslo", pools=["notes"], without=["meaning"]) == ["Oslo office"]
    (change,) = client.search("Oslo", pools=["transitions"])["items"]
    assert [change["transition"][key] for key in ("field", "from", "to")] == ["city", "Oslo", "Lima"]
    assert {item["pool"] for item in client.search("Oslo")["items"]} == {"events", "notes"}
    assert "(changes)" in client.context("Oslo")["text"]
    assert "(changes)" in client.context(pools=["transitions"])["text"]
    assert "(changes)" not in holder().context("Oslo")["text"]
    with pytest.raises(xm.Denied, match="history"):
        holder().search("Oslo", pools=["transitions"])


def test_ended_links_and_records_are_transitions_but_undone_changes_are_not(client):
    for name in ("Ada", "Falcon", "Heron"):
        client.create("thing", {"name": name})
    client.link("Ada", "Falcon", "leads")
    client.unlink("Ada", "Falcon", "leads")
    client.delete("Heron")
    client.update("Falcon", {"name": "Osprey"})
    client.call("undo")
    items = client.search("Falcon Heron Osprey", pools=["transitions"])["items"]
    changes = {(item["transition"]["change"], item["transition"]["from"]) for item in items}
    assert changes == {("unlinked", "Falcon"), ("deleted", "Heron")}


def test_pages_over_all_pools_continue_one_order(client):
    for id_ in note(client, *(f"deploy step {n}" for n in range(28)))[:9]:
        client.update(id_, {"content": f"deploy again {id_}"})
    options = {"pools": ["notes", "transitions"]}
    whole, items, cursor = client.search("deploy", **options), [], None
    for _ in range(6):
        page = client.search("deploy", limit=7, cursor=cursor, **options)
        items, cursor = items + page["items"], page["next"]
    assert (items, cursor, whole["total"]) == (whole["items"], None, 37)


def test_a_narrow_capability_gets_a_full_page(client, holder):
    client.apply([{"op": "put", "type": "secret", "values": {"content": "deploy"}}] * 60)
    note(client, *(f"some day we may deploy part {n}" for n in range(12)))
    page = holder(types=["note"]).search("deploy", limit=10)
    assert ([item["type"] for item in page["items"]], page["total"]) == (["note"] * 10, 12)


def test_hidden_fields_and_records_change_neither_order_nor_explanation(node, client, holder):
    with Node(node.home, f"{node.space}-twin").client() as twin:
        for text, hidden in zip(EVERYDAY, reversed(EVERYDAY), strict=True):
            client.create("note", {"content": text, "private": hidden})
            client.create("diary", {"content": f"{hidden} with the dog"})
            twin.create("note", {"content": text})
        assert client.call("doctor", wait=True)["caught_up"]
        narrow = holder(types=["note"], hide=["private"])
        for text in ("dog damaged furniture", "music and travel", "password for the flight"):
            got, expected = (each.search(text, explain=True) for each in (narrow, twin))
            assert contents(got) == contents(expected) != []
            assert [each["explain"] for each in got["items"]] == [
                each["explain"] for each in expected["items"]
            ]
            assert got["mode"] == "hybrid"
        twin.call("space.drop", name=f"{node.space}-twin")


def test_the_commands_print_signals_packs_and_progress(node, client):
    note(client, *EVERYDAY, at="2024-05-01")
    shown = node.run("search", "puppy", "--explain", "--without", "links", "--pool", "events").stdout
    assert all(part in shown for part in ("SIGNALS", "keywords=1", "meaning=", EVERYDAY[1]))
    printed = node.run("context", "puppy", "--budget", 80, "--format", "markdown", "--since", "2024-05-01")
    assert printed.stdout == client.context("puppy", budget=80, format="markdown")["text"] + "\n"
    assert node.run("doctor", "--wait").stdout.splitlines()[1].split() == [node.space, "5", "0"]


def test_an_explanation_does_not_tell_of_a_hidden_link(owner, holder):
    owner.create("note", {"content": "The ferry leaves at noon"})
    for name in ("Ada", "Bo"):
        owner.create("person", {"name": name})
    guest = holder(types=["note"])

    def explained():
        return guest.search("ferry", explain=True)["items"][0]["explain"]

    before = explained()
    owner.link("Ada", "Bo", "knows")
    assert explained() == before
