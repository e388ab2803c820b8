"""Importing a folder again."""

import json
import random
import shutil
import signal
import subprocess
from functools import partial

import pytest
from nodes import wait_for

import xm
from xm.transfer import download

LONG = "We chose Postgres for the ledger.\nIt has the best tooling.\nBackups run every night.\n"


def counts(result):
    names = ("created", "updated", "renamed", "deleted", "linked", "unlinked")
    return {name: result[name] for name in names if result[name]}


def ids(memory):
    return {each["properties"].get("file"): each["id"] for each in memory.client.nodes(limit=1000)["items"]}


def test_edits_renames_and_deletions_keep_ids_and_history(here, vault):
    load = here.client.import_file
    load(
        vault({"a.md": "---\nmood: ok\n---\n[[b]] [[later]]", "b.md": LONG, "c.md": "Gone soon", "d.md": "D"})
    )
    before, dump = ids(here), here.dump()
    assert counts(load(vault())) == {} and here.dump() == dump

    edits = {"b.md": None, "new/db.md": LONG + "And more.", "c.md": None, "d.md": None, "later.md": "D"}
    result = load(vault(edits | {"a.md": "[[b]] [[later]]"}))

    assert counts(result) == {"updated": 1, "renamed": 2, "deleted": 1, "linked": 1, "unlinked": 1}
    assert ids(here) == {"a.md": before["a.md"], "new/db.md": before["b.md"], "later.md": before["d.md"]}
    assert "mood" not in here.note("a") and here.links() == {("a", "links-to", "later")}
    assert here.client.get("db")["version"] == 2 and "b.md" in json.dumps(here.client.history("db"))
    here.client.call("undo")
    assert ids(here) == before and counts(load(vault())) == counts(result)


def test_a_new_note_completes_the_link_of_an_unchanged_one(here, vault):
    here.client.import_file(vault({"a.md": "[[b]]"}))
    here.client.import_file(vault({"b.md": ""}))
    assert here.links() == {("a", "links-to", "b")}


def test_a_file_that_comes_back_has_its_id_and_links_again(here, vault):
    here.client.import_file(vault({"a.md": "[[b]]", "b.md": "---\nmood: ok\n---\n[[a]]"}))
    before = ids(here), here.links()
    here.client.import_file(vault({"b.md": None}))
    here.client.import_file(vault({"b.md": "Now [[a]]"}))
    assert (ids(here), here.links()) == before and "mood" not in here.note("b")


def test_links_return_with_a_note_that_was_deleted_in_xm(here, vault):
    here.client.import_file(vault({"a.md": "[[b]]", "b.md": "B", "Untitled.md": ""}))
    here.client.delete("b")
    here.client.call("node.purge", ref="Untitled")
    here.client.import_file(vault({"b.md": "More", "New.md": ""}))
    assert here.links() == {("a", "links-to", "b")} and sorted(ids(here)) == ["New.md", "a.md", "b.md"]


def test_a_part_belongs_to_the_imported_folder_above_it_unless_that_skips_it(here, vault):
    load = here.client.import_file
    load(vault({"ops/n.md": "[[a]]", "a.md": "A", "tmp/x.md": "X", ".gitignore": "tmp"}) / "ops")
    load(vault() / "tmp")
    (vault() / "ops").rename(vault() / "run")
    assert counts(load(vault())) == {"created": 1, "renamed": 1, "linked": 1}
    load(vault({"new/m.md": "[[a]]", "tmp/x.md": "X2"}) / "new" / "m.md")
    load(vault() / "tmp")
    assert sorted(ids(here)) == ["a.md", "new/m.md", "run/n.md", "x.md"] and len(here.links()) == 2
    assert counts(load(vault({"new/m.md": None}))) == {"deleted": 1}


def test_notes_from_one_template_and_copies_are_not_taken_for_renames(here, vault):
    here.client.import_file(vault({"mon.md": LONG + "Rain", "tue.md": LONG + "Sun", "x.md": "Draft"}))
    before = ids(here)
    here.client.import_file(vault({"tue.md": None, "wed.md": LONG + "Fog", "x.md": "Final", "y.md": "Draft"}))
    assert ids(here)["wed.md"] != before["tue.md"] and ids(here)["x.md"] == before["x.md"]


def test_nothing_from_elsewhere_is_touched(here, vault, tmp_path):
    client = here.client
    own = client.create("note", {"title": "c", "file": "c.md", "content": "Mine"})
    client.import_file(vault({"a.md": "[[b]]", "b.md": "B", "c.md": "C"}))
    client.update("a", {"rating": 5})
    client.link("b", "a", "links-to")
    client.import_file(shutil.copytree(vault(), tmp_path / "other" / "vault"))

    assert counts(client.import_file(vault({"a.md": "A", "b.md": "B2", "c.md": None}))) == {
        "updated": 2,
        "deleted": 1,
        "unlinked": 1,
    }

    contents = sorted((each["content"], each.get("rating")) for each in here.records())
    assert contents == [("A", 5), *((each, None) for each in ("B", "B2", "C", "Mine", "[[b]]"))]
    assert client.get(own["id"]) == own and client.links()["total"] == 2


def test_one_file_is_one_note_through_any_folder_above_it_and_after_a_move(here, vault, tmp_path):
    folder, load = vault({"sub/a.md": "[[top]]", "sub/b.md": "B", "top.md": "T"}), here.client.import_file
    load(folder / "sub" / "a.md")
    [first] = ids(here).values()
    load(folder / "sub")
    load(folder)
    before = ids(here)
    assert len(here.records()) == 3 and before["sub/a.md"] == first
    assert counts(load(vault({"sub/b.md": None, "top.md": "T2"}) / "sub")) == {"deleted": 1}
    assert counts(load(vault({"sub/c.md": "C"}))) == {"created": 1, "updated": 1}
    before = ids(here)
    assert counts(load(folder.rename(tmp_path / "moved"))) == {}
    assert ids(here) == before and here.links() == {("a", "links-to", "top")}


@pytest.mark.parametrize("is_there", [True, False])
def test_a_folder_that_is_gone_or_empty_deletes_nothing_without_yes(node, here, vault, is_there):
    node.run("import", folder := vault({"a.md": "A", ".DS_Store": ""}))
    vault({"a.md": None}) if is_there else shutil.rmtree(folder)
    assert "--yes" in node.error(2, "import", folder) and len(here.records()) == 1
    assert node.json("import", folder, "--yes", "--dry-run")["deleted"] == 1 and len(here.records()) == 1
    assert node.json("import", folder, "--yes")["deleted"] == 1 and here.records() == []


def test_a_file_that_turns_unreadable_keeps_its_note(here, vault):
    here.client.import_file(vault({"a.md": "A", "b.md": "B", "c.md": "C"}))
    assert counts(here.client.import_file(vault({"a.md": b"\xff", "b.md": "x" * 7_000_000}))) == {}
    assert len(here.records()) == 3


def test_what_was_deleted_or_purged_in_xm_does_not_come_back_by_itself(node, here, vault):
    load = here.client.import_file
    load(vault({"a.md": "Deleted", "b.md": "Hush-hush words", "c.md": "C"}))
    load(vault({"b.md": None, "hush.md": "Hush-hush words"}))
    here.client.delete("a")
    here.client.call("node.purge", ref="hush")
    assert len(load(vault({"again.md": "Hush-hush words"}))["skipped_files"]) == 3
    load(vault({"a.md": "Edited", "hush.md": "Hush-hush words, edited"}))
    assert sorted(ids(here)) == ["a.md", "c.md"] and not node.files_holding("hush.md")


def test_a_holder_follows_its_own_folder_within_its_terms(here, guest, vault):
    here.client.import_file(folder := vault({"a.md": "A", "b.md": "B"}))
    part = guest("read", "create", "update", types=["note"])
    assert (
        json.loads(b"".join(download(part.client.call, part.client.call("import.files")["download"]))) == {}
    )
    assert part.client.import_file(folder)["created"] == 2
    with pytest.raises(xm.Denied):
        part.client.import_file(vault({"a.md": "A2", "b.md": None}))
    with pytest.raises(xm.Denied):
        guest("create", types=["task"]).client.import_file(folder)
    assert sorted(each["content"] for each in here.records()) == ["A", "A", "B", "B"]


def test_another_node_is_not_told_where_the_folder_lies(node, peer, here, vault):
    folder = vault({"a.md": "[[b]]", "b.md": "B"})
    with peer.client(remote=node.share(permissions=["read", "create", "update", "delete"])) as client:
        client.import_file(folder)
        assert counts(client.import_file(vault({"b.md": None, "c.md": "B"}))) == {"renamed": 1, "unlinked": 1}
    assert not node.files_holding(str(folder))


@pytest.mark.parametrize("seed", range(3))
def test_any_series_of_changes_ends_as_a_first_import_would(here, there, vault, seed):
    rng, files = random.Random(seed), {"keep.md": "[[a]]"}
    paths = [f"{folder}{name}.md" for folder in ("", "x/") for name in "abcd"]
    for _ in range(12):
        change = {}
        for path in rng.sample(paths, 3):
            front = rng.choice(
                ["", f"---\naliases: [{rng.choice('abez')}]\n---\n", "---\nup: '[[z]]'\n---\n"]
            )
            new = front + " ".join(f"[[{each}]]." for each in rng.sample("abcdez", 2))
            change[path] = rng.choice([None if path in files else new, new, rng.choice([*files.values()])])
        here.client.import_file(vault(files | change))
        files = {path: text for path, text in (files | change).items() if text is not None}
    there.client.import_file(vault())

    def state(memory):
        file_of = {id_: file for file, id_ in ids(memory).items()}
        links = memory.client.links(limit=1000)["items"]
        ends = sorted((file_of[e["source"]["id"]], e["type"], file_of[e["target"]["id"]]) for e in links)
        return sorted(memory.records(), key=lambda each: each["file"]), ends

    assert state(here) == state(there)


def test_watch_follows_the_folder_and_outlasts_its_absence(node, here, vault, tmp_path):
    folder, log = vault({"a.md": "First"}), tmp_path / "log"

    def holds(**notes):
        return wait_for(lambda: {each["title"]: each["content"] for each in here.records()} == notes)

    with log.open("w") as output:
        # A test run in the background of a shell ignores SIGINT, and so would its children.
        heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        command = node.command("import", folder, "--watch")
        watcher = subprocess.Popen(command, stdout=output, stderr=output, preexec_fn=heed)
    try:
        holds(a="First")
        vault({"a.md": "Second", "new/b.md": "B"})
        holds(a="Second", b="B")
        away = folder.rename(tmp_path / "away")
        wait_for(lambda: "nothing was deleted" in log.read_text())
        (away / "a.md").unlink()
        holds(a="Second", b="B")
        away.rename(folder)
        holds(b="B")
        watcher.send_signal(signal.SIGINT)
        assert watcher.wait(30) == 0
    finally:
        watcher.kill()
