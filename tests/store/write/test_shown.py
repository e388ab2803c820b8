"""Whoever decides on something gets what was shown, or a refusal."""

import json
import os
import subprocess

import pytest

from xm.errors import Conflict

from ..office import link, put

TEXT = {"type": "str"}


def schema(**types):
    objects = {name: {"fields": dict.fromkeys(fields.split(), TEXT)} for name, fields in types.items()}
    return json.dumps({"objects": objects})


@pytest.fixture
def people(owner):
    owner.call("schema.apply", text=schema(Person="name city", Team="name"))
    owner.apply([put("Person", name="Ada", city="Oslo"), put("Person", name="Bo"), put("Team", name="Core")])
    return owner


def test_a_proposal_is_accepted_only_as_it_was_listed(node, people, holder):
    changes = [
        put("Team", name="Ops"),
        link("joins", source="Ada", target="Ops"),
        {"op": "delete", "ref": "Bo"},
    ]
    id_ = holder("propose").apply(changes)["id"]
    shown = people.call("proposal.list")["items"][0]["shown"]
    assert f"--shown {shown}" in node.run("proposal", "list").stdout
    people.link("Bo", "Core", "leads")
    assert "differ" in node.error(5, "proposal", "accept", id_, "--shown", shown)
    assert people.get("Bo") and people.nodes("Team")["total"] == 1

    trial = people.call("proposal.accept", id=id_, dry_run=True)
    people.update("Ada", {"city": "Rome"})
    assert people.call("proposal.accept", id=id_, shown=trial["shown"])["status"] == "accepted"


@pytest.mark.parametrize(
    "change",
    [
        lambda people: people.update("Bo", {"city": "Lima"}),
        lambda people: people.update("Ada", {"city": "Rome"}),
        lambda people: people.link("Ada", "Core", "leads"),
        lambda people: people.update("Core", {"name": "Platform"}),
    ],
)
def test_a_migration_loses_no_more_than_its_dry_run_showed(people, change):
    smaller = {"text": schema(Person="name"), "allow_loss": True}
    shown = people.call("schema.apply", **smaller, dry_run=True)["shown"]
    change(people)
    with pytest.raises(Conflict, match="differ"):
        people.call("schema.apply", **smaller, shown=shown)
    assert people.schema()["version"] == 1

    shown = people.call("schema.apply", text=smaller["text"], dry_run=True)["shown"]
    people.create("Person", {"name": "Cy"})
    assert people.call("schema.apply", **smaller, shown=shown)["version"] == 2


def test_a_dry_run_counts_the_links_that_end_with_a_removed_type(people):
    people.link("Ada", "Core", "leads")
    people.link("Ada", "Bo", "knows")
    trial = people.call("schema.apply", text=schema(Person="name city"), dry_run=True)
    assert (trial["records_deleted"], trial["links_deleted"]) == (1, 1)


def test_a_rollback_takes_a_token_too(people):
    people.call("schema.apply", text=schema(Person="name city age", Team="name"))
    shown = people.call("schema.rollback", dry_run=True)["shown"]
    people.update("Ada", {"age": "36"})
    with pytest.raises(Conflict, match="differ"):
        people.call("schema.rollback", allow_loss=True, shown=shown)


def test_an_undo_takes_back_only_the_batch_that_was_shown(people):
    people.update("Ada", {"city": "Rome"})
    shown = people.undo(dry_run=True)["shown"]
    people.update("Bo", {"city": "Lima"})
    with pytest.raises(Conflict, match="differ"):
        people.undo(shown=shown)
    people.undo()
    people.undo(shown=shown)
    assert people.get("Ada")["properties"]["city"] == "Oslo"


def test_a_token_tells_nothing_of_what_its_caller_cannot_see(people, holder):
    writer, designer = holder("read,update,history", hide=["city"]), holder("schema,delete")
    writer.update("Ada", {"name": "Adele"})

    def tokens():
        migration = designer.call("schema.apply", text=schema(Person="name"), dry_run=True)
        return writer.undo(dry_run=True)["shown"], migration["shown"]

    before = tokens()
    people.update("Adele", {"city": "Rome"})
    assert tokens() == before


@pytest.mark.parametrize(("meanwhile", "code"), [(False, 0), (True, 5)])
def test_at_a_terminal_the_command_shows_asks_and_sends_the_token(node, people, holder, meanwhile, code):
    id_ = holder("propose").update("Ada", {"city": "Rome"})["id"]
    screen, terminal = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen(node.command("proposal", "accept", id_), **streams) as command:
        os.close(terminal)
        seen = b""
        while b"[y/N]" not in seen:
            seen += os.read(screen, 4096)
        if meanwhile:
            people.update("Ada", {"city": "Lima"})
        os.write(screen, b"y\n")
    os.close(screen)
    assert b'"Oslo" -> "Rome"' in seen
    assert command.returncode == code


@pytest.mark.parametrize("other", [{"mode": "deep"}, {"memory_type": "session"}, {"source": "a call"}])
def test_an_idempotency_key_covers_how_a_text_is_written(owner, other):
    first = owner.write("Ada moved.", idempotency_key="k", wait=False)
    with pytest.raises(Conflict, match="different write"):
        owner.write("Ada moved.", idempotency_key="k", wait=False, **other)
    assert owner.write("Ada moved.", idempotency_key="k", mode="fast")["id"] == first["id"]


@pytest.mark.parametrize("other", [{"at": "2020-01-01"}, {"memory_type": "session"}])
def test_an_idempotency_key_covers_how_a_file_is_imported(owner, other):
    line = {"text": json.dumps({"type": "note", "properties": {"name": "x"}}), "idempotency_key": "k"}
    first = owner.call("import", **line, filename="a.jsonl")
    with pytest.raises(Conflict, match="different write"):
        owner.call("import", **line, **other)
    assert owner.call("import", **line, filename="copy.jsonl") == first
