"""Which rules apply, which wins, and how a pack shows them."""

import json

import pytest

from xm.errors import InvalidInput, LimitExceeded

FORMATS = ("toon", "markdown", "json")


def test_rules_are_listed_strongest_first(owner):
    for layer in ("org", "user", "project", "role", "local"):
        owner.call("instruct", text=layer, layer=layer)
    owner.call("instruct", text="locked", layer="org", lock=True)
    order = [rule["content"] for rule in owner.context()["instructions"]]
    assert order == ["locked", "local", "role", "project", "user", "org"]


def test_only_the_rules_of_the_project_and_the_role_apply(owner, rules):
    owner.call("instruct", text="anywhere")
    owner.call("instruct", text="billing", project="Billing")
    owner.call("instruct", text="here", layer="local", project="billing")
    owner.call("instruct", text="review", layer="role", role="reviewer", project="billing")
    owner.call("instruct", text="mine", layer="user", project="billing")
    assert rules() == rules(project="shop", role="author") == ["anywhere", "mine"]
    assert rules(project="BILLING") == ["here", "anywhere", "billing", "mine"]
    assert [r["content"] for r in owner.context(role="reviewer")["instructions"]] == [
        "review",
        "anywhere",
        "mine",
    ]
    assert len(rules(all=True)) == 5


def test_a_project_or_role_that_does_not_limit_a_rule_is_pointed_out(owner, notices):
    owner.call("instruct", text="Check twice", role="reviewer")
    owner.call("instruct", text="Be brief", layer="user", project="billing")
    owner.call("instruct", text="Sign commits", project="billing")
    assert [notice.partition(";")[0] for notice in notices] == [
        "this holds for every role",
        "this holds for every project",
    ]


def test_the_same_words_are_one_rule_and_a_dry_run_writes_none(owner, rules):
    first = owner.call("instruct", text="Run the tests")
    assert owner.call("instruct", text="\nrun  the\ntests. ")["id"] == first["id"]
    owner.call("instruct", text="Other", dry_run=True)
    with pytest.raises(InvalidInput):
        owner.call("instruct", text=" \n")
    with pytest.raises(LimitExceeded):
        owner.call("instruct", text="x" * 10_001)
    assert rules() == ["Run the tests"]


def test_rules_that_differ_in_a_sign_are_neither_one_rule_nor_called_repeats(owner, rules, notices):
    texts = ["Use git branch -d", "Use git branch -D", "Invoice no. 42 is paid", "Invoice 42 is paid"]
    for text in texts:
        owner.call("instruct", text=text)
    assert (rules(), notices) == (texts, [])


def test_a_rule_follows_its_file_even_in_white_space(owner, rules):
    for text in ("```\nif a:\n    b\n    c\n```", "```\nif a:\n    b\nc\n```"):
        owner.call("instruction.import", files=[{"name": "AGENTS.md", "key": "k", "text": text}])
        assert rules() == [text]


@pytest.mark.parametrize("lock", [False, True])
@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("Never push to main", "Always push to main"),
        ("Wrap lines at 80 columns", "Wrap lines at 110 columns"),
        ("Indent code with tabs", "Indent code with spaces"),
    ],
)
def test_a_conflict_is_shown_with_the_rule_that_wins(owner, notices, theirs, ours, lock):
    org = owner.call("instruct", text=theirs, layer="org", lock=lock)["id"]
    project = owner.call("instruct", text=ours)["id"]
    winner, loser = (org, project) if lock else (project, org)
    assert "may contradict" in notices[0]
    shown = json.loads(owner.context(format="json")["text"])["(instructions)"]
    assert [(row["_id"], row.get("yields_to")) for row in shown] == [(winner, None), (loser, winner)]
    assert [w["ids"] for w in owner.call("instruction.lint")["items"]] == [[loser, winner]]
    owner.call("instruction.export")
    assert "does not say which wins" in notices[-1]


def test_lint_warns_of_length_and_duplicates_but_not_of_a_list(owner):
    def kinds():
        return [warning["kind"] for warning in owner.call("instruction.lint")["items"]]

    for text in ("Run ruff before committing", "Run mypy before committing", "line\n" * 198):
        owner.call("instruct", text=text)
    assert kinds() == []
    owner.call("instruct", text="Please run ruff before committing.", layer="user")
    assert kinds() == ["length", "duplicate"]


@pytest.mark.parametrize("format_", FORMATS)
def test_rules_come_first_and_the_budget_holds(owner, notices, format_):
    texts = ["Really never push to main", "Sign each commit", "Ask before a deploy"]
    owner.create("note", {"content": "deploy on Fridays"})
    for text in texts:
        owner.call("instruct", text=text)
    text = owner.context("deploy", format=format_, compress=True)["text"]
    places = [text.index(part) for part in ("(instructions)", *texts, "Fridays")]
    assert places == sorted(places)
    counts = set()
    for budget in range(1, 260, 13):
        notices.clear()
        pack = owner.context("deploy", format=format_, budget=budget)
        shown = [rule["content"] for rule in pack["instructions"]]
        assert pack["tokens"] <= budget
        assert shown == texts[: 3 - pack["instructions_left_out"]]
        if shown != texts:
            assert pack["items"] == []
            assert "instructions do not fit" in notices[0]
        counts.add(len(shown))
    assert counts == {0, 1, 2, 3}


def test_rules_from_another_node_are_reported(node, peer, owner, guest):
    owner.call("instruct", text="Ours")
    remote = guest("read,instruct")
    remote.call("instruct", text="Theirs")

    def reporters(client):
        ((heading, rows),) = json.loads(client.context(format="json")["text"]).items()
        return heading, [row.get("_reported_by") for row in rows]

    assert reporters(owner) == ("(instructions)", [None, peer.status["node_id"][:10]])
    assert reporters(remote) == ("(reported rules of another node)", [node.status["node_id"][:10], None])
