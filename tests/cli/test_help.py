"""Help, suggestions and completion."""

import importlib
import os
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import click
import pytest
from nodes import XM

from xm.cli import commands as folders
from xm.cli.main import xm
from xm.node.daemon.table import OPERATIONS


def commands(command=xm, path=()):
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            if below := command.get_command(None, name):
                yield from commands(below, (*path, name))
    else:
        yield path, command


def parse(words, command=xm, parent=None):
    """The names of the command that the words would run."""
    context = command.make_context(command.name, list(words), parent)
    if not isinstance(command, click.Group):
        return tuple(context.command_path.split()[1:])
    rest = command.make_parser(context).parse_args(list(words))[1]
    _, below, rest = command.resolve_command(context, rest)
    return parse(rest, below, context)


def examples(command):
    text = re.sub(r"\\\n", " ", command.help or "")
    for found in re.finditer(r"(?m)(?:^ *(?:\w+=\S+ )*|\| |\$\()xm (.*)", text.partition("\b")[2]):
        words = shlex.shlex(found[1], posix=True, punctuation_chars=True)
        words.whitespace_split = True
        yield list(takewhile(lambda word: word not in ("|", "<", ">", ">>", "<<", "&&", ";", ")"), words))


def test_every_command_has_an_example_that_parses(monkeypatch):
    for kind in (click.File, click.Path):
        monkeypatch.setattr(kind, "convert", lambda _, value, *rest: value)  # an example's file is not here
    gaps = []
    for path, command in commands():
        try:
            if path not in [parse(words) for words in examples(command)]:
                gaps.append(f"xm {' '.join(path)}: no example")
        except click.ClickException as error:
            gaps.append(f"xm {' '.join(path)}: {error.format_message()}")
    assert gaps == []


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("serach x", "Did you mean 'xm search'?"),
        ("NODE", "Did you mean 'xm node'?"),
        ("node craete", "Did you mean 'xm node create'?"),
        ("sparql", "Did you mean 'xm query sparql'?"),
        ("create", "Did you mean 'xm node create' or"),
        ("daemon zzz", "There are: "),
    ],
)
def test_a_mistyped_command_is_answered_with_the_near_one(words, advice):
    with pytest.raises(click.UsageError, match=re.escape(advice)):
        parse(words.split())


def test_bash_completes_commands_options_and_files_without_a_daemon(tmp_path):
    script = """
        eval "$(xm completion bash)"
        compopt() { echo "$@"; }
        try() { COMP_WORDS=(xm "$@"); COMP_CWORD=$#; COMPREPLY=(); _xm_completion xm; echo $COMPREPLY; }
        try sch; try schema show --format sh; try search --js; try schema apply ''
    """
    variables = {"PATH": f"{Path(XM).parent}:{os.environ['PATH']}", "XM_HOME": str(tmp_path / "home")}
    done = subprocess.run(["bash", "-c", script], env=os.environ | variables, capture_output=True, text=True)
    assert done.stdout.split() == ["schema", "shacl", "--json", "-o", "default"]
    assert not (tmp_path / "home").exists()


def test_a_command_is_named_like_its_file_and_no_two_files_share_a_name():
    names = xm.list_commands(None)
    assert [xm.get_command(None, name).name for name in names] == sorted(set(names))


def help_sections(command: click.Command) -> dict[str, list[str]]:
    """The lines under each heading but that of the options, on a terminal of 80 columns."""
    text = command.get_help(click.Context(command, terminal_width=78))  # click leaves two columns free
    sections = re.findall(r"(?m)^(\S.*):\n((?:  .*\n)+)", f"{text}\n")
    return {heading: lines.splitlines() for heading, lines in sections if heading != "Options"}


def test_every_command_stands_in_exactly_one_group() -> None:
    listed = [line.split()[0] for lines in help_sections(xm).values() for line in lines]
    assert sorted(listed) == sorted(set(xm.list_commands(None)))


def test_each_folder_is_a_group_with_a_heading_and_a_position_of_its_own() -> None:
    found = pkgutil.iter_modules(folders.__path__, f"{folders.__name__}.")
    groups = {each.POSITION: each.__doc__ for each in (importlib.import_module(info.name) for info in found)}
    assert [f"{heading}." for heading in help_sections(xm)] == [groups[n] for n in sorted(groups)]


def test_a_new_file_is_listed_in_the_group_of_its_folder(tmp_path: Path) -> None:
    root = shutil.copytree(folders.__path__[0], tmp_path / "commands")
    (root / "search/zebra.py").write_text('import click\nzebra = click.Command("zebra", help="Find one.")\n')
    code = f"from xm.cli import commands, main; commands.__path__[:] = [{str(root)!r}]; main.main()"
    done = subprocess.run([sys.executable, "-c", code, "--help"], capture_output=True, text=True, check=True)
    assert re.search(r"Find records:\n(  .*\n)+  zebra +Find one\.\n", done.stdout)


def test_every_summary_is_a_whole_sentence_on_one_line() -> None:
    below = (xm.get_command(None, name) for name in xm.list_commands(None))
    groups = [xm, *(each for each in below if isinstance(each, click.Group))]
    lines = [line for group in groups for section in help_sections(group).values() for line in section]
    assert [line for line in lines if not re.fullmatch(r"  \S+ +[A-Z].*[^.]\.", line)] == []


def test_help_keeps_each_example_on_its_own_line():
    command = xm.get_command(None, "doctor")
    assert "\n  xm doctor --wait\n  xm doctor --rebuild\n" in command.get_help(click.Context(command))


def test_a_command_that_calls_an_operation_has_only_its_arguments():
    calling = [command for _, command in commands() if getattr(command, "_operation", None)]
    assert calling
    for command in calling:
        given = {each.name for each in command.params if each.expose_value}
        assert given <= set(OPERATIONS[command._operation].argument_names), command._operation
