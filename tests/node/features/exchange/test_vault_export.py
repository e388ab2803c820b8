"""Markdown out, and in again."""

import json
import random
import unicodedata

import pytest
import yaml

import xm

ODD = [
    *(
        "",
        " ",
        "no",
        "null",
        "007",
        "1e3",
        "1.0",
        "2026-03-01",
        "a: b",
        "- x",
        "#x",
        "*x",
        "---",
        "\n---\n",
        "\t",
    ),
    *(
        "x\r\ny",
        "end\n",
        "\nstart",
        "\x85\u2028",
        "\0",
        "\ufeff",
        "🎉",
        "[[Ada]]",
        "[x](Ada.md)",
        "#tag",
        "'\"",
    ),
    *(
        "../../out",
        "/etc/x",
        "CON",
        "Ada",
        "ADA",
        "é",
        "e\u0301",
        ".git",
        "long " * 80,
        "a.md",
        "xm",
        "content",
    ),
]


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def export(memory, folder, **options):
    return memory.client.export_file(folder, format="markdown", **options)


def lines(memory):
    return sorted(json.dumps(json.loads(line), sort_keys=True) for line in memory.dump().split("\n")[:-1])


def test_an_export_is_a_vault_that_imports_back_whole(office, there, tmp_path):
    export(office, out := tmp_path / "out")
    front = yaml.safe_load((out / "note" / "Plan.md").read_text().split("---\n")[1])
    assert (front["zip"], front["written by"]) == ("007", ["[[Person/Ada]]"])

    assert there.client.import_file(out)["skipped_files"] == []

    def without_sessions(memory):
        return [line for line in lines(memory) if '"kind": "session"' not in line]

    assert without_sessions(there) == without_sessions(office) and len(lines(there)) == len(lines(office))
    export(there, tmp_path / "copy")
    assert files(tmp_path / "copy") == files(out)
    before = lines(office)
    assert office.client.import_file(out)["unchanged"] == 4 and lines(office) == before


@pytest.mark.parametrize("seed", range(4))
def test_any_records_come_back_the_same_under_names_that_are_safe(here, there, tmp_path, seed):
    rng, names = (
        random.Random(seed),
        [each for each in ODD if each.isprintable() and 0 < len(each.strip()) < 99],
    )

    def value(depth=0):
        nested = [[value(1), None], {rng.choice(ODD): value(1)}] if depth == 0 else []
        return rng.choice([*rng.sample(ODD, 6), 0, -7, 2**62, 1.5, 1e20, 1e-7, True, [], {}, *nested])

    made = []
    for _ in range(40):
        keys = [*rng.sample(["name", "title", "content", "file", "tags"], 3), rng.choice(names)]
        made.append(here.client.create(rng.choice(names), {key: value() for key in keys})["id"])
    for _ in range(30):
        here.client.link(rng.choice(made), rng.choice(made), rng.choice(names))

    export(here, out := tmp_path / "in" / "out")
    assert there.client.import_file(out)["skipped_files"] == []

    assert lines(there) == lines(here)
    written = files(tmp_path / "in")
    assert len({unicodedata.normalize("NFC", name).casefold() for name in written}) == 40
    assert all(name.startswith("out/") and "/." not in name for name in written)


def test_a_second_export_changes_only_what_changed(office, tmp_path):
    export(office, out := tmp_path / "out")
    before, stamp = files(out), (out / "Person" / "Ada.md").stat().st_mtime_ns
    assert export(office, out)["written"] == 0 and files(out) == before
    office.client.create("note", {"title": "plan"})
    office.client.call("node.purge", ref="Old")
    export(office, out)
    added, removed = files(out).keys() - before.keys(), before.keys() - files(out).keys()
    assert [name[:10] for name in added] == ["note/plan "] and removed == {"note/Old.md"}
    assert (out / "Person" / "Ada.md").stat().st_mtime_ns == stamp


def test_an_imported_vault_keeps_its_layout_and_gains_no_links(here, there, vault, tmp_path):
    here.client.import_file(vault({"x/a.md": "[[b]] and [c](../c.md) #tag", "b.md": "B", "c.md": "C"}))
    here.client.unlink("a", "b", "links-to")
    export(here, out := tmp_path / "out")
    there.client.import_file(out)
    assert sorted(files(out)) == ["b.md", "c.md", "x/a.md"] and lines(there) == lines(here)


def test_it_overwrites_no_file_that_it_did_not_write(office, tmp_path):
    (out := tmp_path / "out").mkdir()
    (outside := tmp_path / "outside").mkdir()
    (out / "Team").symlink_to(outside)
    (out / "note").mkdir()
    (out / "note" / "PLAN.md").write_text("Mine")
    export(office, out)
    assert (out / "note" / "PLAN.md").read_text() == "Mine" and office.told("note/Plan.md")
    assert files(outside) == {} and len(files(out)) == 6

    ada = out / "Person" / "Ada.md"
    (out / "Person" / "Ada 1.md").write_bytes(ada.read_bytes())
    ada.write_text(ada.read_text().replace("salary: 8", "salary: 9"))
    before = files(out)
    export(office, out)
    assert files(out) == before and office.told("were edited")


def test_an_edit_in_the_vault_goes_into_the_space_and_the_file_follows_again(here, tmp_path):
    client, out = here.client, tmp_path / "out"
    for title in ("A", "B", "C"):
        client.create("note", {"title": title, "content": "Old", "size": 1})
    client.link("A", "B", "cites")
    export(here, out)
    client.import_file(out)
    client.update("A", {"size": 2})
    file = out / "note" / "A.md"
    file.write_text(file.read_text().replace("Old", "New, see [[C]]").replace("- '[[note/B]]'\n", ""))
    (out / "note" / "C 1.md").write_bytes(
        (out / "note" / "C.md").read_bytes().replace(b"title: C", b"title: D")
    )
    (out / "note" / "B.md").unlink()

    client.import_file(out)

    assert here.note("A") == {"title": "A", "content": "New, see [[C]]", "size": 2}
    # The folder did not make B or its link, so it does not take them away.
    assert here.links() == {("A", "links-to", "C"), ("A", "cites", "B")}
    assert sorted(each["title"] for each in here.records()) == ["A", "B", "C", "D"]
    export(here, out)
    assert "size: 2" in file.read_text()


def edit(file, old, new, to=None):
    (to or file).write_text(file.read_text().replace(old, new))


def test_an_untouched_file_never_beats_a_later_change_and_an_edit_always_counts(here, tmp_path):
    client, out = here.client, tmp_path / "out"
    for name in ("Ada", "Bo", "Cy"):
        client.create("Person", {"name": name, "city": "A", "job": "x"})
    for city in "BC":
        export(here, out)
        client.import_file(out)
        for name in ("Ada", "Bo", "Cy"):
            client.update(name, {"city": city})
    export(here, out)
    for name in ("Ada", "Cy"):
        client.update(name, {"city": "D"})
    client.delete("Bo")
    edit(out / "Person" / "Cy.md", "job: x\n", "age: 3\n")
    client.import_file(out)
    assert here.records() == [{"name": "Ada", "city": "D", "job": "x"}, {"name": "Cy", "city": "D", "age": 3}]


def test_a_copy_of_a_file_is_a_new_record_whatever_its_name(here, tmp_path):
    carl = here.client.create("Person", {"name": "Carl", "city": "Rome"})["id"]
    export(here, out := tmp_path / "top" / "out")
    edit(file := out / "Person" / "Carl.md", "name: Carl", "name: Bob", to=out / "Person" / "Bob.md")
    edit(file, "Rome", "Oslo")
    (out / "Idea.md").write_text("For [[Carl]]")
    here.client.import_file(out)
    assert here.note(carl) == {"name": "Carl", "city": "Oslo"} and here.note("Bob")["city"] == "Rome"
    here.client.link("Carl", "Idea", "had")
    export(here, out)
    assert sorted(files(out)) == ["Idea.md", "Person/Bob.md", "Person/Carl.md"] and not here.told("edited")
    assert here.client.import_file(out)["created"] == 0 and len(here.links()) == 2


def test_links_find_the_right_file_and_new_ones_count(here, there, tmp_path):
    for name in ("README", "README.md", "Ada"):
        here.client.create("page", {"name": name, "content": "See [[Ada]] and [[Future]]"})
    here.client.link("Ada", "README.md", "reads")
    export(here, out := tmp_path / "out")
    edit(out / "page" / "README.md", "name: README\n", "name: README\nowner: '[[Ada]]'\n")
    (out / "Future.md").write_text("")
    there.client.import_file(out)
    later = {(name, "links-to", "Future") for name in ("README", "README.md", "Ada")}
    assert there.links() == {("Ada", "reads", "README.md"), ("README", "owner", "Ada"), *later}


def test_two_records_may_swap_their_files(here, there, tmp_path):
    a, b = (here.client.create("note", {"title": title, "n": n})["id"] for n, title in enumerate("AB"))
    export(here, out := tmp_path / "out")
    there.client.import_file(out)
    here.client.update(a, {"title": "B"})
    here.client.update(b, {"title": "A"})
    export(here, out)
    there.client.import_file(out)
    assert there.note(a) == {"title": "B", "n": 0} and there.note(b) == {"title": "A", "n": 1}


def test_an_export_of_other_records_is_not_replaced_unasked(office, there, tmp_path):
    export(office, out := tmp_path / "out")
    before = files(out)
    export(office, out, type="Team")
    assert files(out).keys() == before.keys()
    there.client.create("note", {"title": "Other"})
    with pytest.raises(xm.Conflict, match="--yes"):
        export(there, out)
    assert export(there, out, yes=True)["removed"] == 4


def test_a_newer_or_damaged_file_is_named_and_skipped(office, there, tmp_path):
    export(office, out := tmp_path / "out")
    for name, (old, new) in {
        "Old": ("format: 1", "format: 2"),
        "Plan": ("  links:", "  links: 3\n  x:"),
    }.items():
        file = out / "note" / f"{name}.md"
        file.write_text(file.read_text().replace(old, new))
    reasons = json.dumps(there.client.import_file(out)["skipped_files"])
    assert "upgrade xm" in reasons and "damaged" in reasons and len(there.records()) == 2
