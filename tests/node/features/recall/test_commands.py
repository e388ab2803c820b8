"""`xm remember`, `recall` and `forget`."""

import os
import pty
import subprocess

import pytest
from repositories import repository

from xm.errors import InvalidInput

FACT = "The staging password policy is lax."


@pytest.fixture
def xm(home, shop, monkeypatch):
    monkeypatch.chdir(shop)
    return home


def answering(xm, reply, *arguments):
    """What the command shows on a terminal at which a person types `reply`."""
    ours, theirs = pty.openpty()
    os.write(ours, f"{reply}\n".encode())
    done = subprocess.run(xm.command(*arguments), stdin=theirs, capture_output=True, text=True)
    os.close(ours)
    os.close(theirs)
    return done.stdout + done.stderr


def test_what_is_remembered_twice_is_stored_once(xm):
    first, again = (xm.json("remember", FACT) for _ in range(2))
    assert (first["new"], again["new"], again["id"]) == (True, False, first["id"])
    for words in (["staging", "policy"], []):
        [line] = xm.run("recall", *words).stdout.splitlines()
        assert all(each in line for each in (first["short_id"], "project", FACT))
    assert "empty" in xm.error(InvalidInput.exit_code, "remember", "  ")


def test_forget_shows_its_matches_and_asks(xm):
    xm.run("remember", FACT)
    xm.run("remember", "Staging is in Frankfurt.")
    assert "--yes" in xm.error(InvalidInput.exit_code, "forget", "password policy")
    assert FACT in xm.run("forget", "password policy", "--dry-run").stdout
    shown = answering(xm, "n", "forget", "password policy")
    assert FACT in shown and "Frankfurt" not in shown and len(xm.json("recall")["items"]) == 2
    answering(xm, "y", "forget", "password policy")
    assert [each["passage"] for each in xm.json("recall")["items"]] == ["Staging is in Frankfurt."]


def test_what_was_forgotten_can_still_be_erased_for_good(xm):
    id_ = xm.json("remember", FACT)["short_id"]
    xm.run("forget", id_, "--yes")
    assert xm.files_holding("policy is lax")
    xm.run("forget", "password policy", "--erase", "--yes")
    assert not xm.files_holding("policy is lax")


def test_a_search_that_finds_nothing_points_to_the_project(new_node, tmp_path, monkeypatch):
    node = new_node().start()
    monkeypatch.chdir(repository(tmp_path / "ledger"))
    assert node.run("search", "invoices").stderr == ""
    node.run("remember", "Invoices are rounded half to even")
    assert "'project-ledger'; 'xm recall'" in node.run("search", "invoices").stderr
