"""The first page: what agents know about a project."""

import json

import pytest
from nodes import wait_for
from repositories import repository


@pytest.fixture
def project(new_node, tmp_path, monkeypatch, connect):
    """A node with one project, in which an agent has been told a memory and has answered."""
    node, folder = new_node().start(), repository(tmp_path / "shop")
    monkeypatch.chdir(folder)
    node.agent = connect(node, folder=folder)
    node.agent.call("remember", text="Answers about staging should be short", scope="user")
    node.agent.call("remember", text="The staging database is reset every night")
    event = {"session_id": "s", "cwd": str(folder), "prompt": "When is the staging database reset?"}
    assert "every night" in node.run("hook", "prompt", "gemini", input=json.dumps(event)).stdout
    node.run("hook", "capture", "gemini", input=json.dumps(event | {"prompt_response": "At two."}))
    return node


def test_it_opens_on_the_project_and_shows_what_was_recalled(console_of, project):
    page = console_of(project)
    page.sees("project-shop", "Today", "When is the staging database reset?", "At two.")
    page.run("document.querySelector('summary').click()")
    wait_for(lambda: "every night" in page.run("return document.querySelector('details').innerText"))
    page.press("What agents are told")
    page.sees("user: Answers about staging should be short")
    page.type("A prompt", "is staging reset?\n")
    page.sees("Recalled by xm")


def test_a_memory_is_corrected_made_a_rule_forgotten_and_restored(console_of, project):
    page = console_of(project)
    page.press("Correct", beside="every night")
    page.type("content", "Staging is reset every Sunday")
    page.press("Save")
    page.sees("Saved.", "every Sunday")
    page.press("Make a rule", beside="every Sunday")
    page.confirm("Make a rule")
    page.sees("It is a rule now.")
    assert "strongest first\n- Staging is reset every Sunday" in project.agent.call("recall.start")["text"]
    page.press("Forget", beside="At two.")
    page.confirm("Forget", "this exchange")
    page.sees("Forgotten.")
    assert "At two." not in project.agent.call("recall")["text"]
    page.press("Restore")
    page.confirm("Restore")
    page.sees("At two.")
    page.type("Something to remember", "Deploys are on Tuesdays\n")
    page.sees("Remembered.")
    assert "project: Deploys" in project.agent.call("recall", text="deploys")["text"]


def test_the_timeline_pages_through_both_spaces_by_time(project):
    agent, day = project.agent, "2020-01-0{}T00:00:00Z".format
    notes = agent.in_space("project-shop")
    for n in (3, 1, 3, 2):
        notes.create("note", {"content": "c"}, at=day(n))
    exchange = {"prompt": "p", "answer": "a", "client": "codex"}
    agent.call(
        "capture", exchanges=[exchange | {"key": str(k), "at": day(n)} for k, n in enumerate((2, 3, 4))]
    )
    whole, paged, cursor = notes.call("recall.timeline")["items"], [], None
    while cursor or not paged:
        page = notes.call("recall.timeline", limit=2, cursor=cursor)
        paged, cursor = paged + page["items"], page["next"]
    assert paged == whole and [each["at"] for each in whole[2:]] == list(map(day, (4, 3, 3, 3, 2, 2, 1)))
    assert notes.call("recall.timeline", only="conversations")["total"] == 4
    recalled = whole[0]["properties"]["recalled"][0]
    assert not agent.in_space("project-shop.conversations").search(recalled)["items"]
