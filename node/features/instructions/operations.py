"""Instructions, rule files, and the promotion of learnings."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from hashlib import sha256
from typing import TypeVar

from xm.node.core.access import Access
from xm.node.core.common import as_dry_run, paging, setting_of, warn_of_secrets
from xm.node.core.table import operation
from xm.store.instructions.conflicts import clashes, lint
from xm.store.instructions.rules import (
    Instructor,
    Setting,
    all_instructions,
    applying,
    find_instruction,
    instruction_json,
    instructor_for,
)
from xm.store.journal.entity import Entity
from xm.store.journal.marks import is_promotable
from xm.store.read.listing import only_page, page_of
from xm.store.read.selection import MARKED_RECORDS
from xm.store.read.serialize import record_json
from xm.store.read.view import View
from xm.store.write.editor import Editor
from xm.types.common import Identified, Page, Paged, Situated
from xm.types.instructions import (
    Declined,
    ExportedFile,
    ExportedRules,
    ExportRules,
    ImportedFiles,
    ImportRules,
    Instruct,
    Instruction,
    Layered,
    Lint,
    ListInstructions,
    Promote,
    Removed,
    RuleFile,
)
from xm.types.records import Record

R = TypeVar("R", bound=Mapping[str, object])

_WARNINGS = 20
_SHARED_LAYERS = ("org", "user", "project", "role")


async def _change(access: Access, args: Layered, work: Callable[[Editor, Instructor], R]) -> R:
    is_for_project = args["layer"] in (None, "project", "local")
    setting = await setting_of(access, args, create=is_for_project and not args["dry_run"])
    if args["layer"] == "role" and not args["role"]:
        access.notices.append("no role is named, so this holds for every role; see --role")
    elif args["layer"] != "role" and args["role"]:
        access.notices.append("this holds for every role; --layer role limits it to one")
    if args["layer"] in ("org", "user", "role") and args["project"]:
        access.notices.append("this holds for every project; --layer project or local limits it to one")

    def run(editor: Editor) -> R:
        instructor = instructor_for(editor, setting)
        before = {rule.id for rule in instructor.rules}
        result = work(editor, instructor)
        warnings = _warnings(list(filter(setting.admits, instructor.rules))) if editor.reads else []
        caused = [each for each in warnings if not each["ids"] or not before >= set(each["ids"])]
        for warning in caused[:_WARNINGS]:
            editor.notice(warning["message"])
        return as_dry_run(result) if args["dry_run"] else result

    result = await access.write(run, commit=not args["dry_run"])
    await warn_of_secrets(access, dict(args))
    return result


def _warnings(rules: list[Entity]) -> list[Lint]:
    return lint(rules, sum(rule.fields["content"].count("\n") + 1 for rule in rules))


@operation("instruct", "instruct", changes=True, whole=True)
async def instruct(access: Access, args: Instruct) -> Instruction:
    return await _change(
        access,
        args,
        lambda _, rules: instruction_json(
            rules.add(args["text"], args["layer"] or "project", locked=bool(args["lock"]))
        ),
    )


@operation("instruction.remove", "instruct", changes=True, whole=True)
async def remove(access: Access, args: Identified) -> Removed:
    access.open_space()

    def run(editor: Editor, instructor: Instructor) -> Removed:
        instructor.remove(find_instruction(editor.view, Setting(access.is_local), args["id"]))
        return {"id": args["id"], "removed": True}

    return await _change(access, Layered(project=None, role=None, layer=None, dry_run=None), run)


@operation("instruction.list", "read", whole=True)
async def listing(access: Access, args: ListInstructions) -> Page[Instruction]:
    """Those that apply, strongest first, each with the rule that it yields to where they may conflict."""

    setting = await setting_of(access, args)

    def page(view: View) -> Page[Instruction]:
        rules = applying(view, setting)
        yields = {clash.second.id: clash.first.id for clash in clashes(rules) if clash.kind == "conflict"}
        shown = all_instructions(view, setting) if args["all"] else rules
        return page_of(
            shown, lambda rule: instruction_json(rule) | {"yields_to": yields.get(rule.id)}, paging(args)
        )

    return await access.read(page)


@operation("instruction.lint", "read", whole=True)
async def check(access: Access, args: Situated) -> Page[Lint]:
    setting = await setting_of(access, args)
    warnings = await access.read(lambda view: _warnings(applying(view, setting)))
    return only_page(warnings)


def _is_local(filename: str) -> bool:
    return filename.lower().endswith(".local.md")


def _filename(rule: Entity) -> str:
    """A local rule's says so, or importing the file again would share the rule."""
    name = str(rule.fields.get("file", f"{rule.layer}.md"))
    return f"{name.removesuffix('.md')}.local.md" if rule.layer == "local" and not _is_local(name) else name


@operation("instruction.import", "instruct", changes=True, whole=True)
async def import_(access: Access, args: ImportRules) -> ImportedFiles:
    """Make the rules that came from each file match it again. A rule that already applies is not repeated."""
    # Only here: it loads a Markdown parser.
    from xm.store.instructions.rule_files import Source, import_rules, rules_in

    def read(file: RuleFile) -> Source:
        layer = args["layer"] or ("local" if _is_local(file["name"]) else "project")
        # A path says more of the machine than a reader needs to know.
        key = sha256(file["key"].encode()).hexdigest()[:16]
        rules = [
            replace(rule, paths=access.scrub(rule.paths)) for rule in rules_in(file["text"], file["name"])
        ]
        return Source(file["name"], key, layer, rules)

    def run(editor: Editor, instructor: Instructor) -> ImportedFiles:
        files = import_rules(instructor, list(map(read, args["files"])))
        return {"items": files, "total": len(files), "next": None}

    return await _change(access, args, run)


@operation("instruction.export", "read", whole=True)
async def export(access: Access, args: ExportRules) -> ExportedRules:
    """Markdown: one text or, `by_file`, one for each file that the rules came from."""
    from xm.store.instructions.rule_files import as_markdown  # only here: it loads a Markdown parser

    layers = _SHARED_LAYERS if args["layers"] is None else args["layers"]
    setting = await setting_of(access, args)

    def render(view: View) -> ExportedRules:
        rules = [rule for rule in applying(view, setting) if rule.layer in layers]
        for warning in [each for each in lint(rules, 0) if each["kind"] == "conflict"][:_WARNINGS]:
            access.notices.append(f"{warning['message']}; the export does not say which wins")
        if not args["by_file"]:
            return {"text": as_markdown(rules), "rules": len(rules)}
        groups: dict[tuple[str, str], list[Entity]] = {}
        for rule in rules:
            groups.setdefault((_filename(rule), repr(rule.fields.get("paths"))), []).append(rule)
        files: list[ExportedFile] = [
            {"name": name, "text": as_markdown(group, front_matter=True)}
            for (name, _), group in groups.items()
        ]
        return {"files": files, "rules": len(rules)}

    return await access.read(render)


@operation("instruction.offers", "read")
async def offers(access: Access, args: Paged) -> Page[Record]:
    """The learnings that keep helping."""

    def page(view: View) -> Page[Record]:
        records = list(filter(is_promotable, view.scan(MARKED_RECORDS)))
        return page_of(records, lambda record: record_json(view, record), paging(args))

    return await access.read(page)


@operation("instruction.promote", "instruct", changes=True, whole=True)
async def promote(access: Access, args: Promote) -> Instruction | Declined:
    """Make a record's words an instruction and archive the record, or decline for the time being."""
    access.require("read")
    access.open_space()

    def run(editor: Editor, instructor: Instructor) -> Instruction | Declined:
        if args["decline"]:
            return {"id": instructor.decline(args["ref"]).id, "declined": True}
        return instruction_json(
            instructor.promote(
                args["ref"], args["text"], args["layer"] or "project", locked=bool(args["lock"])
            )
        )

    return await _change(access, args, run)
