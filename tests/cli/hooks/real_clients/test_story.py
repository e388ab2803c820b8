"""From Monday to Thursday with the real clients. `REAL_CLIENTS` names the folder of their programs."""

import json
import os

import pytest
from nodes import XM, wait_for
from repositories import repository, worktree

from .programs import PROGRAMS
from .scripted_model import Call, ScriptedModel

pytestmark = [
    pytest.mark.skipif(not os.environ.get("REAL_CLIENTS"), reason="REAL_CLIENTS is not set"),
    pytest.mark.timeout(600),
]

EXPLAINED = "Our ledger closes on Fridays, because the auditors come on Mondays."
ANSWER = "I moved the closing job."
FACT = "Invoices are rounded half to even."
KEY = "AKIA" + "Q7RZ3MXT5BWK2LNV"


@pytest.fixture(params=PROGRAMS, ids=lambda each: each.name)
def program(request, tmp_path):
    (home := tmp_path / "user").mkdir()
    with ScriptedModel() as model:
        yield request.param(home, model)
        model.shutdown()


@pytest.fixture
def node(new_node):
    return new_node().start()


def records(node, space):
    return node.json("--space", space, "query", "nodes")["items"]


def test_what_was_explained_on_monday_is_known_on_thursday_in_that_repository_alone(program, node):
    shop, blog = repository(program.home / "shop"), repository(program.home / "blog")
    program.run(shop, XM, "--home", node.home, "setup", program.name)

    script = [Call("remember", {"text": FACT}), program.writing(shop / "ledger.py"), ANSWER]
    first, after_remembering, _ = program.say(shop, f"{EXPLAINED} The key is {KEY}.", *script)
    assert first.tool("recall") and "Remembered as [" in after_remembering.text
    [remembered] = records(node, "project-shop")
    [exchange] = records(node, "project-shop.conversations")
    said = exchange["properties"]
    assert EXPLAINED in said["prompt"] and not node.files_holding(KEY)
    assert (said["answer"], said["files"], said["branch"]) == (ANSWER, ["ledger.py"], "main")
    assert remembered["session"] and exchange["session"]

    # Enough later talk that the briefing at the start no longer holds the explanation.
    for topic in ("Rename the logo.", "Sort the imports.", "Shorten the footer."):
        program.say(shop, topic, "Done.", resume=True)
    prompts = [each["properties"]["prompt"] for each in records(node, "project-shop.conversations")]
    assert len(prompts) == 4

    question, tree = "Why does the ledger close on Fridays?", worktree(shop, program.home / "thursday")
    [thursday] = program.say(tree, question, "For the audit.")
    assert thursday.text.count(FACT) == thursday.text.count(EXPLAINED) == 1
    [again] = program.say(tree, "Who asked that the ledger closes on Fridays?", "Auditors.", resume=True)
    assert again.text.count(EXPLAINED) == 1
    captured = wait_for(lambda: records(node, "project-shop.conversations"))
    assert len(captured) == 6 and json.dumps(captured).count(EXPLAINED) == 1

    [elsewhere] = program.say(blog, question, "I do not know.")
    assert FACT not in elsewhere.text and "auditors" not in elsewhere.text


def test_a_typed_apply_arrives_typed_and_is_not_cancelled(program, node):
    node.run("schema", "apply", "coding-project")
    shop = repository(program.home / "shop")
    program.run(shop, XM, "--home", node.home, "setup", program.name)

    put = {"op": "put", "type": "Command", "values": {"purpose": "run tests", "command": "make check"}}
    first, after = program.say(shop, "We test with make check.", Call("apply", {"changes": [put]}), "Stored.")
    assert "Command" in json.dumps(first.tool("apply")) and "Applied: created" in after.text
    assert [each["type"] for each in records(node, "project-shop")] == ["Command"]


def test_the_files_of_the_project_scope_work(program, node):
    shop = repository(program.home / "shop")
    program.env["XM_HOME"] = str(node.home)
    program.trust_folder(shop)
    program.run(shop, XM, "setup", program.name, "--scope", "project")

    program.say(shop, EXPLAINED, Call("remember", {"text": FACT}), ANSWER)
    assert len(records(node, "project-shop")) == len(records(node, "project-shop.conversations")) == 1
