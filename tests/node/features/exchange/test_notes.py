"""What a folder of notes becomes."""

import os

import pytest
from repositories import repository

import xm

PLAN = """---
Tags: [work, "#q3"]
aliases: Roadmap, The plan
due: 2026-03-01
version: 1.10
reviewed: no
size: 3
grid: [[1, 2], [3]]
up: [[Ada]]
owner: "[[Ada]]"
empty:
---
We ship in March, #urgent, as in issue #12.
"""


def skipped(result):
    return {each["file"]: each["reason"] for each in result["skipped_files"]}


@pytest.mark.parametrize("saved", [PLAN, "\ufeff" + PLAN.replace("\n", "\r\n"), f"\n{PLAN}\n\n"])
def test_front_matter_becomes_properties_and_tags_are_kept(here, vault, saved):
    here.client.import_file(vault({"work/Plan.md": saved, "Ada.md": "See [[roadmap]]."}))
    assert here.note("Plan") == {
        "title": "Plan",
        "aliases": "Roadmap, The plan",
        "due": "2026-03-01",
        "version": "1.10",
        "reviewed": "no",
        "size": 3,
        "grid": [[1, 2], [3]],
        "up": "[[Ada]]",
        "owner": "[[Ada]]",
        "tags": ["work", "q3", "urgent"],
        "file": "work/Plan.md",
        "content": "We ship in March, #urgent, as in issue #12.",
    }
    assert here.links() == {("Plan", "owner", "Ada"), ("Plan", "up", "Ada"), ("Ada", "links-to", "Plan")}


def test_a_note_is_named_by_its_title_or_else_its_file(here, vault):
    files = {
        "a.md": "---\ntitle: 1984\n---\nOne",
        "b.md": "# Budget\nTwo",
        "v1.2.md": "Three",
        "d.txt": "[[a]]",
    }
    here.client.import_file(vault(files))
    found = [here.note(name)["file"] for name in ("1984", "a.md", "Budget", "b", "v1.2", "d")]
    assert found == ["a.md", "a.md", "b.md", "b.md", "v1.2.md", "d.txt"]
    assert here.links() == set()


@pytest.mark.parametrize(
    ("text", "target"),
    [
        *[(text, "My note") for text in ("[[My note]]", "[[my NOTE|alias]]", "![[sub/My note#Part]]")],
        *[
            (text, "My note")
            for text in ("[[My note#^block|x]]", "| [[My note\\|x]] |\n|-|", "> - [[My note.md]]")
        ],
        *[
            (f"[x]({to})", "My note")
            for to in ("../sub/My%20note.md#part", "</sub/My note.md>", "../sub/My%20note")
        ],
        ("[x][r]\n\n[r]: ../sub/My%20note.md", "My note"),
        ("[x](../sub/)", "README"),
        ("[[Twin]]", "Top twin"),
        ("[x](Twin.md)", "Near twin"),
        *[(text, None) for text in ("`[[My note]]`", "```\n[[My note]]\n```", "~~~\n[x](Twin.md)\n~~~")],
        *[(text, None) for text in ("    [[My note]]", "- a\n  ```\n  [[My note]]\n  ```", "\\[[My note]]")],
        *[
            (text, None)
            for text in ("[[Nowhere]]", "[[#Own]]", "[x](https://e.test/Twin.md)", "[x](../../Twin.md)")
        ],
    ],
)
def test_links_become_links_except_in_code(here, vault, text, target):
    files = {"sub/My note.md": "", "sub/README.md": "", "in/From.md": text}
    files |= {"Twin.md": "---\ntitle: Top twin\n---", "in/Twin.md": "---\ntitle: Near twin\n---"}
    here.client.import_file(vault(files))
    assert here.links() == ({("From", "links-to", target)} if target else set())


def test_basic_memory_and_claude_code_folders(here, vault):
    files = {
        "search.md": "---\ntitle: Search\ntype: spec\npermalink: specs/search\n---\n- [idea] Rank it #speed\n"
        "- implements [[Goals]] (mostly)\n- Talked about [[MEMORY]]\n\n## Relations\n- part of [[user_role]]",
        "goals.md": "---\ntitle: Goals\n---\n[[specs/search]]",
        "MEMORY.md": "- [Role](user_role.md) — what they do",
        "user_role.md": "---\nname: user-role\nmetadata:\n  type: user\n---\nSee [[goals]].",
    }
    here.client.import_file(vault(files))
    assert here.note("Search")["type"] == "spec" and here.note("Search")["tags"] == ["speed"]
    assert here.links() == {
        *[
            ("Search", "implements", "Goals"),
            ("Search", "links-to", "MEMORY"),
            ("Search", "part of", "user-role"),
        ],
        *[
            ("Goals", "links-to", "Search"),
            ("MEMORY", "links-to", "user-role"),
            ("user-role", "links-to", "Goals"),
        ],
    }


@pytest.mark.parametrize("filler", [0, 300])
def test_a_hit_names_its_file_and_heading(node, here, vault, filler):
    words = "Nothing of note is said here. " * filler
    deploys = "## Deploys\n\n```sh\n# no heading\n```\nRoll back with helm."
    text = f"# Ops\n{words}\n\n{deploys}\n\nBackups\n---\n{words}"
    here.client.import_file(vault({"docs/run.md": text}))
    [hit] = here.client.search("helm")["items"]
    assert (hit["file"], hit["heading"]) == ("docs/run.md", "Ops > Deploys") and "helm" in hit["passage"]
    for command in ("search", "recall"):
        assert "docs/run.md > Ops > Deploys" in node.run(command, "helm").stdout
    assert "docs/run.md" in here.client.context("helm")["text"]


def test_it_says_what_it_skipped_and_one_bad_file_stops_nothing(node, here, vault, tmp_path):
    (tmp_path / "secret.md").write_text("Outside")
    folder = vault(
        {
            **dict.fromkeys(
                ("ok.md", ".obsidian/a.md", "build/a.md", "sub/x.draft.md", "sub/keep.draft.md"), "Text"
            ),
            ".gitignore": "\ufeffbuild/\r\n*.draft.md\r\n!\r\n",
            "sub/.gitignore": "!keep.draft.md",
            "photo.png": b"\x89PNG",
            "binary.md": b"a\0b",
            "latin.md": "café".encode("latin-1"),
            "huge.md": "x" * 1_000_001,
            "name.md": f"---\n{'n' * 900}: 1\n---\n",
            "yaml.md": "---\ntitle: [open\n---\nStill a note",
            "bomb.md": "---\na0: &a0 [x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))
            + "---",
        }
    )
    (folder / "out.md").symlink_to(tmp_path / "secret.md")
    (folder / "up").symlink_to(tmp_path)
    os.mkfifo(folder / "pipe.md")
    reasons = skipped(here.client.import_file(folder))
    assert sorted(each["file"] for each in here.records()) == [
        "bomb.md",
        "ok.md",
        "sub/keep.draft.md",
        "yaml.md",
    ]
    assert here.note("yaml")["content"].startswith("---\ntitle: [open") and here.told(
        "yaml.md: the front matter"
    )
    for word, files in {
        "hidden": [".obsidian/"],
        ".gitignore": ["build/", "sub/x.draft.md"],
        "not a Markdown": ["photo.png", "pipe.md"],
        "binary": ["binary.md", "latin.md"],
        "leads out": ["out.md", "up"],
        "split it": ["huge.md"],
        "shorten it": ["name.md"],
    }.items():
        assert all(word in reasons[file] for file in files), word
    assert "Skipped out.md, up: a link that leads out of the folder" in node.run("import", folder).stdout


def test_the_repository_above_ignores_too_unless_it_ignores_the_folder_itself(here, tmp_path):
    root = repository(tmp_path / "shop")
    (root / ".gitignore").write_text("/docs/api/\nprivate\n")
    for name in ("docs/api/a.md", "docs/b.md", "private/c.md"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)
    assert skipped(here.client.import_file(root / "docs")) == {"api/": "ignored by .gitignore"}
    assert here.client.import_file(root / "private")["created"] == 1


def test_a_declared_type_takes_the_fields_that_it_has(here, vault):
    fields = "title: {type: str}, content: {type: str}, size: {type: int}"
    here.client.call("schema.apply", text=f"objects: {{Doc: {{fields: {{{fields}}}, primary_key: [title]}}}}")
    folder = vault(
        {"a.md": "---\nsize: '3'\nmood: ok\n---\nA", "b.md": "---\nsize: big\n---\nB", "c.md": "C"}
    )
    assert list(skipped(here.client.import_file(folder, type="Doc"))) == ["b.md"]
    assert here.note("a") == {"title": "a", "size": 3, "content": "A"} and here.told("'mood' was not kept")
    result = here.client.import_file(vault({"b.md": None, "c.md": "---\ntitle: a\n---\nClash"}))
    assert "already has" in skipped(result)["c.md"] and here.note("c")["content"] == "C"
    result = here.client.import_file(vault({"c.md": "C", "x/a.md": "Another A"}))
    assert "already has its key" in skipped(result)["x/a.md"] and here.note("a")["content"] == "A"


def test_a_single_note_that_cannot_be_stored_is_an_error(here, vault):
    with pytest.raises(xm.InvalidInput, match="UTF-8"):
        here.client.import_file(vault({"a.md": "x".encode("utf-16")}) / "a.md")


def test_many_notes_are_parsed_in_several_processes_with_the_same_result(node, here, vault):
    folder = vault({f"{n}.md": f"[[{n + 1}]]" for n in range(1_000)} | {"bad.md": b"\0"})
    result = node.json("import", folder)
    assert (result["created"], result["linked"], list(skipped(result))) == (1_000, 999, ["bad.md"])


def test_notes_do_not_crowd_out_what_was_remembered_at_a_start(here, vault):
    here.client.call("remember", text="Ledgers close on Fridays")
    here.client.import_file(vault({f"{n}.md": "Minutes" for n in range(60)}))
    text = here.client.call("recall.start")["text"]
    assert "Ledgers" in text and "Minutes" not in text
