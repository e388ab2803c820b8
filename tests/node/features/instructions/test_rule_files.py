import pytest

from xm.errors import LimitExceeded

CLAUDE = """\
# Shop

Keep it simple.
Really.

<!-- a remark -->

## Tests

- Run `pytest`
  - with `-q`
* Never skip one

```sh
# not a heading
make test
```

1. Build
2. Ship

| Tool | Use |
|---|---|
| ruff | lint |
"""


@pytest.fixture
def load(owner):
    """Imports files, and gives the rules added and removed for each."""

    def run(files, **options):
        given = [{"name": name, "key": name, "text": text} for name, text in files.items()]
        items = owner.call("instruction.import", files=given, **options)["items"]
        return [(item["added"], item["removed"]) for item in items]

    return run


def described(owner, **options):
    items = owner.call("instruction.list", **options)["items"]
    return [(rule["content"], rule["section"], rule["paths"]) for rule in items]


@pytest.mark.parametrize("text", [CLAUDE, "\ufeff" + CLAUDE.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_each_block_is_a_rule_under_its_headings(owner, load, text):
    load({"CLAUDE.md": text})
    assert described(owner)[:4] == [
        ("Keep it simple.\nReally.", "Shop", None),
        ("Run `pytest`\n- with `-q`", "Shop > Tests", None),
        ("Never skip one", "Shop > Tests", None),
        ("```sh\n# not a heading\nmake test\n```", "Shop > Tests", None),
    ]
    assert load({"CLAUDE.md": CLAUDE, "AGENTS.md": CLAUDE}) == [(0, 0), (0, 0)]


def test_an_edit_changes_only_the_files_own_rules(owner, load, rules):
    owner.call("instruct", text="By hand")
    load({"a.md": "- One\n- Two"})
    assert load({"a.md": "# New\n- One\n- Three"}) == [(1, 1)]
    assert described(owner) == [("By hand", None, None), ("One", "New", None), ("Three", "New", None)]
    assert load({"a.md": ""}) == [(0, 2)]


def test_a_rule_that_moves_to_another_file_stays(load, rules):
    load({"a.md": "", "b.md": "Moves"})
    assert load({"a.md": "Moves", "b.md": ""}) == [(1, 0), (0, 1)]
    assert rules() == ["Moves"]


def test_a_narrower_rule_does_not_keep_out_a_wider_one(owner, load, rules):
    assert load({"CLAUDE.local.md": "Sign commits", "CLAUDE.md": "Sign commits"}) == [(1, 0), (1, 0)]
    owner.call("instruct", text="Be brief", project="shop")
    load({"org.md": "Be brief"}, layer="org", project="shop")
    assert "Be brief" in rules(project="billing")


def test_text_between_comments_is_kept(load, rules):
    load({"a.md": "<!-- a --> Keep this <!-- b -->"})
    assert rules() == ["<!-- a --> Keep this <!-- b -->"]


@pytest.mark.parametrize(
    "front",
    [
        'paths:\n  - "*.{ts,tsx}"\n  - lib/**',
        'paths: ["*.{ts,tsx}", "lib/**"]',
        'paths: "*.{ts,tsx}, lib/**"',
        "description: Types\nglobs: *.{ts,tsx},lib/**\nalwaysApply: false",
        'globs: "*.{ts,tsx}", "lib/**"',
        "globs: '*.{ts,tsx}', lib/**",
        "globs: [*.{ts,tsx}, lib/**]",
        "globs:\n  - *.{ts,tsx}\n  - lib/**",
    ],
)
def test_front_matter_limits_rules_to_files(owner, load, front):
    load({"a.md": f"---\n{front}\n---\nBe strict"})
    assert described(owner) == [("Be strict", None, ["*.{ts,tsx}", "lib/**"])]
    assert "only_for: *.{ts,tsx}, lib/**" in owner.context(format="markdown")["text"]


def test_the_same_words_for_other_files_are_another_rule(owner, load):
    load({f"{name}.md": f"---\npaths: {name}/**\n---\nBe strict" for name in "ab"})
    owner.call("instruct", text="Be strict")
    assert [paths for _, _, paths in described(owner)] == [["a/**"], ["b/**"], None]


def test_an_export_imports_as_the_same_rules(owner, load):
    load({"ts.md": "---\nglobs: *.{ts,tsx},lib/**\n---\nBe strict", "CLAUDE.md": CLAUDE})
    owner.call("instruct", text="- Two\n\nparagraphs", layer="org")
    before, text = described(owner), owner.call("instruction.export")["text"]
    assert load({"AGENTS.md": text}) == [(0, 0)]
    for rule in owner.call("instruction.list")["items"]:
        owner.call("instruction.remove", id=rule["id"])
    load({"AGENTS.md": text})
    assert sorted(described(owner)) == sorted(before)
    assert owner.call("instruction.export")["text"] == text


@pytest.mark.parametrize(
    "text", ["x" * 500_001, f"# {'x' * 2_001}\nRule", "".join(f"- Rule {n}\n" for n in range(2_001))], ids=len
)
def test_an_import_over_a_limit_stores_nothing(load, rules, text):
    with pytest.raises(LimitExceeded):
        load({"good.md": "Fine", "big.md": text})
    assert rules() == []


def test_accents_composed_otherwise_make_no_second_rule(load):
    assert load({"a.md": "Spell it caf\u00e9", "b.md": "Spell it cafe\u0301"}) == [(1, 0), (0, 0)]
