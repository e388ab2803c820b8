"""The manual keeps up with the product."""

import re
import tomllib
from pathlib import Path

import click
import pytest

from xm.cli import main
from xm.node.daemon.table import OPERATIONS

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
FOLDERS = ("benchmarks", "captp", "cli", "client", "node", "schemas", "store", "tests", "typescript")
SHORTHANDS = {
    "R": ["as_of"],
    "A": ["peers", "peer_timeout"],
    "F": ["types", "filters", "in_session", "join"],
    "P": ["limit", "cursor"],
    "W": ["at", "source", "memory_type", "dry_run", "idempotency_key"],
    "S": ["pools", "since", "until", "without", "expand", "memory_types", "archived"],
}


def test_the_specification_lists_every_operation_with_its_arguments():
    table = (ROOT / "SPEC.md").read_text().partition("| Operation | Permission | Arguments |")[2]
    listed = {}
    for row in table.partition("\n\n")[0].splitlines()[2:]:
        names, _, arguments = row.split("|")[1:4]
        given = set(re.findall(r"`(\w+)`", arguments))
        given |= {name for letter in re.findall(r"\b[A-Z]\b", arguments) for name in SHORTHANDS[letter]}
        listed |= dict.fromkeys(re.findall(r"`([\w.]+)`", names), given)
    rows = {name: set(each.argument_names) for name, each in OPERATIONS.items()}
    wrong = {name: rows.get(name) for name in {*rows, *listed} if rows.get(name) != listed.get(name)}
    assert not wrong, "give each a row in the table of SPEC.md, with these arguments"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / (path or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_every_path_that_the_docs_or_the_source_name_exists():
    path = rf"(?<![\w/.-])(?:{'|'.join(FOLDERS)}|docs)/[\w/.*-]*"
    source = [file for folder in FOLDERS if folder != "tests" for file in (ROOT / folder).rglob("*.py")]
    named = {
        (file.name, found.rstrip("."))
        for file in (*PAGES, ROOT / "Makefile", *source)
        for found in re.findall(path, file.read_text())
        if "node_modules" not in found
    }
    assert ("architecture.md", "node/core/gate.py") in named
    # A word in capitals stands for any name.
    assert [each for each in named if not any(ROOT.glob(re.sub("[A-Z]{2,}", "*", each[1])))] == []


def test_the_contracts_that_the_architecture_names_exist():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    invariants = (ROOT / "docs/architecture.md").read_text().partition("## Invariants")[2].partition("## ")[0]
    named = set(re.findall('"(.*?)"', invariants))
    assert named and named <= {each["name"] for each in contracts}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_that_the_text_mentions_exist_with_their_options(page):
    for mention in re.findall(
        r"`xm (?!sturdyref)([^`]+)`", page.read_text()
    ):  # that one is a signature's tag
        command, words = main.xm, mention.split()
        while isinstance(command, click.Group) and words and (word := words.pop(0)):
            if word.startswith("-"):
                del words[:1]  # its value
            elif re.fullmatch("[a-z]+", word):
                command = command.get_command(None, word)
                assert command, mention
        known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert set(re.findall(r"(?<!\S)--[a-z-]+", mention)) <= known | {"--help", "--version"}, mention
