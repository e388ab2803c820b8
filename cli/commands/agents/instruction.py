import os
import sys
from pathlib import Path
from typing import Any

import click

from xm.api import Json
from xm.cli import options, output
from xm.cli.command import Group, Invocation, confirm
from xm.cli.output import plain
from xm.errors import InvalidInput
from xm.files import read_text

_LAYERS = click.Choice(["org", "project", "user", "local", "role"], case_sensitive=False)

_RULE_SUFFIXES = (".md", ".mdc")


placing = options.together(
    click.option(
        "--layer", type=_LAYERS, help="Whose rule it is. With project or local, it is this repository's."
    ),
    click.option("--lock", is_flag=True, help="Let no other layer override this rule of the organisation."),
    options.dry_run,
    options.project_and_role,
)


def _layer(rule: Json) -> str:
    target = rule["for"] or ("(any)" if rule["layer"] in ("project", "role") else "")
    return " ".join(filter(None, [rule["layer"], target, "(locked)" * rule["locked"]]))


def describe_rule(rule: Json) -> str:
    return plain(
        f"Declined {rule['id']}" if "declined" in rule else f"{_layer(rule)} {rule['id']}: {rule['content']}"
    )


def place_rule(cli: Invocation, operation: str, arguments: Json) -> None:
    """A rule is for this repository alone only if its layer is named."""
    if arguments["layer"] in ("project", "local"):
        cli.folder = "."
    elif not (arguments["layer"] or arguments["project"] or arguments.get("decline")) and sys.stderr.isatty():
        cli.notice("this holds in every project; with --layer project it would hold only in this one")
    cli.run(operation, describe_rule, **arguments)


@click.group(cls=Group)
def instruction() -> None:
    """List, check, import and export the rules for agents."""


@instruction.command("list", calls="instruction.list", in_project=True)
@click.option("--all", is_flag=True, help="Also those of other projects and roles.")
@options.project_and_role
@options.paged
def list_(page: Json) -> str:
    """Show the rules that apply, strongest first.

    xm instruction list --project billing --role reviewer
    """

    def row(rule: Json) -> list[str]:
        yields = f"(yields to {rule['yields_to']}) " if rule["yields_to"] else ""
        paths = f"(only for {', '.join(rule['paths'])}) " if rule["paths"] else ""
        return [rule["id"], _layer(rule), yields + paths + rule["content"]]

    return output.listing(page, "instructions", ["ID", "LAYER", "RULE"], map(row, page["items"]))


@instruction.command(calls="instruction.remove")
@click.argument("id")
def remove(result: Json) -> str:
    """Remove a rule.

    xm instruction remove ID
    """
    return f"Removed {plain(result['id'])}"


@instruction.command(calls="instruction.lint", in_project=True)
@options.project_and_role
def lint(page: Json) -> str:
    """Check the rules for duplicates, conflicts and length. It warns of more than 200 lines.

    xm instruction lint
    """
    lines = (" ".join([each["message"], *(f"[{id_}]" for id_ in each["ids"])]) for each in page["items"])
    return output.joined(*lines) or "No warnings."


def _rule_files(path: Path) -> list[Json]:
    found = [path]
    if path.is_dir():
        found = sorted(f for f in path.rglob("*") if f.suffix.lower() in _RULE_SUFFIXES and f.is_file())
    if not found:
        raise InvalidInput(f"{path} holds no Markdown files")
    return [
        {"name": each.name, "key": os.path.realpath(each), "text": read_text(str(each))} for each in found
    ]


@instruction.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="FILE|FOLDER...")
@click.option("--layer", type=_LAYERS, help="Whose rules they are (project; local for *.local.md).")
@options.project_and_role
@options.dry_run
def import_(cli: Invocation, paths: tuple[Path, ...], **arguments: Any) -> None:
    """Import rules from files such as CLAUDE.md.

    Those of a repository apply only there. Run it again after a file changes.

    xm instruction import CLAUDE.md CLAUDE.local.md .claude/rules
    """

    def as_text(page: Json) -> str:
        columns = ["file", "layer", "added", "removed", "unchanged"]
        rows = ([item[name] for name in columns] for item in page["items"])
        return output.listing(page, "files", [name.upper() for name in columns], rows)

    files = [file for path in paths for file in _rule_files(path)]
    from xm.checkouts import repository_at  # only here: it would slow 'xm --help' down

    # By where the files are: `~/.claude/CLAUDE.md` is for every project, wherever it is imported from.
    roots = {
        found.root if (found := repository_at(path if path.is_dir() else path.parent)) else None
        for path in paths
    }
    if len(roots) > 1 and not arguments["project"] and arguments["layer"] in (None, "project", "local"):
        raise InvalidInput("these files are not all of one repository; import those of each by themselves")
    cli.folder = roots.pop()
    cli.run("instruction.import", as_text, files=files, **arguments)


@instruction.command(in_project=True)
@click.argument("target", required=False, metavar="[FILE|FOLDER/]")
@click.option("--layer", "layers", type=_LAYERS, multiple=True, help="Only these layers (all but local).")
@options.project_and_role
@options.yes
def export(cli: Invocation, target: str | None, layers: tuple[str, ...], yes: bool, **arguments: Any) -> None:
    """Export the rules that apply as Markdown. They are printed, or go to a file or a rule folder.

    xm instruction export AGENTS.md
    xm instruction export .claude/rules/
    """
    by_file = target is not None and (target.endswith("/") or os.path.isdir(target))
    if not layers and (target or "").lower().endswith(".local.md"):
        layers = ("local",)
    result = cli.client().call(
        "instruction.export", layers=list(layers) or None, by_file=by_file, **arguments
    )
    if target in (None, "-"):
        cli.show(result, lambda result: output.lines(result["text"]))
        return
    files = _in_folder(Path(target), result["files"]) if by_file else {Path(target): result["text"]}
    existing = [] if yes else [path for path in files if path.exists()]
    if differing := [path for path in existing if read_text(path) != files[path]]:
        confirm(f"Replace {', '.join(map(str, differing))}?", yes=False)
    try:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content, encoding="utf-8")
    except OSError as error:
        raise InvalidInput(f"cannot write {error.filename}: {error.strerror}") from None
    written = {"rules": result["rules"], "files": list(map(str, files))}
    summary = f"Wrote {result['rules']} rules to {', '.join(written['files']) or target}"
    cli.show(written, lambda _: plain(summary))


def _in_folder(folder: Path, files: list[Json]) -> dict[Path, str]:
    """Where each file goes. The names come from a node, so only their plain characters are kept."""
    placed: dict[Path, str] = {}
    for file in files:
        name = Path(str(file["name"]))
        # Without its suffix, a local file would be imported as the project's.
        suffix = ".local.md" if name.name.lower().endswith(".local.md") else ".md"
        stem = name.name[: -len(suffix)] if suffix != ".md" else name.stem
        stem = "".join(c if c.isalnum() or c in "-_" else "-" for c in stem)[:80] or "rules"
        names = (folder / f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in range(1, len(files) + 1))
        placed[next(path for path in names if path not in placed)] = str(file["text"])
    return placed


@instruction.command(calls="instruction.offers")
@options.paged
def offers(page: Json) -> str:
    """List the records that keep helping, and could become rules.

    xm instruction offers
    """
    rows = ([r["id"], r["trust"], output.properties(r)] for r in page["items"])
    return output.listing(page, "offers", ["ID", "TRUST", "PROPERTIES"], rows)


@instruction.command()
@click.argument("ref")
@click.option("--text", help="The rule's words, if not the record's own.")
@click.option("--decline", is_flag=True, help="Stop offering it, until it has helped as often again.")
@placing
def promote(cli: Invocation, **arguments: Any) -> None:
    """Turn a record into a rule.

    xm instruction promote ID --layer project
    """
    place_rule(cli, "instruction.promote", arguments)
