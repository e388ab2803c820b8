"""The steps of consolidation that need no model."""

import pytest
from nodes import wait_for

from xm.errors import Denied, NotFound

from .rig import archive_of, consolidate, found, note

SIMILAR = [
    ("Alert when load > 4", "Alert when load < 4"),
    ("The parser is in C++", "The parser is in C#"),
    ("Kim has blood group A+", "Kim has blood group A-"),
    ("Clean up with git branch -d", "Clean up with git branch -D"),
    ("Uploads may take 100 MB", "Uploads may take 100 Mb"),
    ("Invoice no. 42 is paid", "Invoice 42 is paid"),
    ("Sam takes sugar", "Sam stopped taking sugar"),
    ("Sam lives in Oslo", "Sam lives in Bergen"),
    ("Billing runs on Postgres", "Keep in mind that billing runs on Postgres."),
    ("The API doesn't use REST", "The API does not use REST"),
    ("Stage it with git add .", "Stage it with git add"),
    ("The door is locked", "The door is locked?"),
]
DIFFERENT = [
    *SIMILAR,
    ("-d deletes it", "-D deletes it"),
    ("Then cd ..", "Then cd ."),
    ("It is now here", "It is nowhere"),
    ("The limit is 100", "The limit is 1000"),
    ("The offset is -5", "The offset is 5"),
    ("The ratio is .5", "The ratio is 5"),
    ("The area is 10²", "The area is 102"),
    ("The fee is 1.50", "The fee is 1,50"),
    ("Ship on 2025-03-04", "Ship on 2025-04-03"),
    ("Review on Monday", "Review on Tuesday"),
    ("Ask Anna about tax", "Ask Anne about tax"),
    ("Follow plan A today", "Follow plan today"),
    ("The code is aB3", "The code is Ab3x"),
    ("Alice manages Bob", "Bob manages Alice"),
    ("Assert x != y", "Assert x = y"),
    ("Remove *.log nightly", "Remove .log nightly"),
    ("No deploy on Friday", "No, deploy on Friday"),
    ("Coffee with milk", "Coffee without milk"),
    ("项目下周发布", "项目下周不发布"),
    ("Before the tests, run the linter", "Run the tests before the linter"),
    ("On Friday, Kim said she would ship", "Kim said she would ship on Friday"),
    ("In staging, reset the cache and call Kim", "Reset the cache and call Kim in staging"),
    ("Stop the worker. Migrate the table.", "Migrate the table. Stop the worker."),
    ("User accounts expire yearly", "Accounts expire yearly"),
    ("Maybe: the disk is full", "The disk is full"),
    ("Reminder: Friday", "Friday"),
    ("OK: nightly backup", "Nightly backup"),
]


def test_repeats_are_archived_and_nothing_is_deleted(client):
    *repeats, last = note(client, "The API uses REST.", "the API uses REST", " The API  uses\nREST")
    assert consolidate(client)["duplicate"] == 2
    assert archive_of(client) == dict.fromkeys(repeats, ("duplicate", last))
    assert found(client, "REST") == [last]
    assert len(found(client, "REST", archived=True)) == client.nodes()["total"] == 3
    assert consolidate(client)["id"] is None


def test_records_that_differ_stay_in_the_store_and_in_packs(client):
    ids = note(client, *(text for pair in DIFFERENT for text in pair))
    consolidate(client)
    assert archive_of(client) == {}
    assert {item["id"] for item in client.context(budget=10_000)["items"]} == set(ids)


def test_of_similar_notes_the_later_ranks_first_and_the_pair_is_offered(client):
    # Each in a batch of its own, since the notes of one batch are equally new.
    pairs = [(*note(client, one), *note(client, other)) for one, other in SIMILAR]
    for _ in range(2):
        assert [(each["id"], each["by"]["id"]) for each in consolidate(client)["offers"]] == pairs
    for (old, new), (one, other) in zip(pairs, SIMILAR, strict=True):
        question = " ".join(word for word in one.split() if word in other.split())
        assert [id_ for id_ in found(client, question) if id_ in (old, new)] == [new, old]


def test_texts_that_no_model_has_read_are_offered_too(client):
    old, new = (client.write(text)["text"] for text in ("Sam takes sugar", "Sam stopped taking sugar"))
    assert [(each["id"], each["by"]["id"]) for each in consolidate(client)["offers"]] == [(old, new)]
    assert found(client, "Sam takes sugar") == [new, old]


def test_values_of_other_types_are_not_the_same(client):
    for value in (1, "1", 1.0, True, "true", ["a"], ["A"]):
        client.create("setting", {"value": value})
    assert (consolidate(client)["duplicate"], len(client.context()["items"])) == (0, 7)


def test_nothing_merges_across_audiences(node, client, peer):
    client.call("schema.apply", text="objects: {Expense: {fields: {content: {type: str}}, primary_key: []}}")
    text = "Lunch at the harbour"
    note(client, text, text, type="Expense")
    note(client, text)
    note(client, text, type="memo")
    note(client, text, memory_type="semantic")
    client.create("note", {"body": text})
    client.create("note", {"content": text, "secret": "x"})
    with peer.client(remote=node.share(permissions=["create"])) as remote:
        note(remote, text)
    assert consolidate(client)["changes"] == []


def test_an_episode_on_another_day_is_another_episode(client, clock):
    for text in ("The build passed", "The build passed", "The build did not pass"):
        note(client, text, memory_type="episodic")
        clock.advance(days=1)
    assert consolidate(client)["changes"] == []


def test_a_record_with_links_of_its_own_is_no_mere_repeat(client):
    linked, _, other = note(client, "Use tabs", "Use tabs", "Style guide")
    client.link(linked, other, type="part-of")
    assert (consolidate(client)["duplicate"], len(client.context()["items"])) == (0, 3)


def test_feedback_passes_to_the_record_that_is_kept(client):
    (old,) = note(client, "Restart to fix it")
    trust = client.call("feedback", ref=old, helped=False)["trust"]
    (new,) = note(client, "Restart to fix it")
    consolidate(client)
    assert client.get(new)["trust"] == trust
    client.call("undo")
    assert client.get(new)["trust"] == 0.7


def test_a_guest_retires_nothing_of_the_owners_but_renews_it(client, holder, clock):
    guest = holder("create")
    own = note(client, "Sam takes sugar", "Lunch is at noon", memory_type="session")
    clock.advance(hours=20)
    _, repeat = note(guest, "Sam does not take sugar", "Lunch is at noon", memory_type="session")
    consolidate(client)
    assert archive_of(client) == {repeat: ("duplicate", own[1])}
    clock.advance(hours=20)
    assert found(client, "lunch") == own[1:]


@pytest.mark.parametrize("kind", ["note", "text"])
def test_a_statement_that_is_made_again_is_the_latest_word(client, kind):
    texts = ("Sam takes sugar", "Sam stopped taking sugar", "Sam takes sugar")
    ids = note(client, *texts) if kind == "note" else [client.write(text)["text"] for text in texts]
    assert consolidate(client)["duplicate"] == 1
    assert found(client, "sugar") == [ids[2], ids[1]]


@pytest.mark.parametrize(
    "text", ["Use tabs", " ".join(f"{'filler ' * 150}word{n}" for n in range(4))], ids=len
)
def test_a_later_run_finds_a_new_repeat_of_an_old_record(client, text):
    *_, old = note(client, *[text] * (210 if len(text) < 100 else 1))
    consolidate(client)
    (new,) = note(client, text)
    assert [(each["id"], each["by"]["id"]) for each in consolidate(client)["changes"]] == [(old, new)]


def test_a_dry_run_and_an_undone_run_leave_all_as_it_was(client, clock):
    note(client, "Use tabs", "Use tabs", "Sam takes sugar", "Sam never takes sugar")
    note(client, "Scratch", memory_type="session")
    clock.advance(days=2)
    before, planned = client.nodes(), consolidate(client, dry_run=True)
    assert client.nodes() == before
    done = consolidate(client)
    assert done["changes"] == planned["changes"] and len(done["changes"]) == 3
    client.call("undo", batch=done["id"])
    assert consolidate(client)["id"] is None
    assert client.nodes() == before


def test_purging_takes_merged_duplicates_along(node, client):
    first, _ = note(client, "The door code is zq4711", "the door code is zq4711")
    consolidate(client)
    (kept,) = note(client, "The door code is zq4711.")
    consolidate(client)
    client.call("node.purge", ref=kept)
    with pytest.raises(NotFound):
        client.get(first)
    assert node.files_holding("zq4711") == []


def test_it_needs_admin_over_the_whole_space(holder):
    for each in (holder("read,create,update,delete"), holder("read,create,delete,admin", types=["note"])):
        with pytest.raises(Denied):
            consolidate(each)


def test_an_idle_daemon_consolidates_if_asked_to_and_leaves_mirrors_alone(node, client, new_node, connect):
    note(client, "Use tabs", "Use tabs")
    idle = new_node(space="work").start()
    work, mirror = connect(idle), connect(idle, space="bob")
    old, new = note(work, "Use tabs", "Use tabs")
    work.call("peer.add", name="bob", link=node.share(permissions=["read"]))
    work.call("peer.follow", name="bob")
    work.call("peer.sync")

    idle.configure(consolidate_after_idle="1s")
    wait_for(lambda: idle.files_holding('"duplicate"'))  # a request would end the idleness

    assert (archive_of(work), archive_of(mirror)) == ({old: ("duplicate", new)}, {})
    assert not idle.files_holding("consolidating space")
    with pytest.raises(Denied, match="its peer consolidates"):
        consolidate(mirror)


def test_the_command_says_what_it_did_and_skipped(node, client):
    old, new = note(client, "Use tabs", "Use tabs")
    assert node.json("consolidate", "--dry-run")["duplicate"] == 1
    done = node.run("consolidate")
    assert f"'Use tabs' [{old}] repeats 'Use tabs' [{new}]" in done.stdout and "xm undo" in done.stdout
    assert "need a language model" in done.stderr and "needs an embedder" in done.stderr
