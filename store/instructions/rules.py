"""Rules that people wrote. They are entities of their own kind, which no other write can name or change."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from xm.errors import Conflict, Denied, InvalidInput, LimitExceeded, NotFound
from xm.schemas.times import format_time
from xm.schemas.values import fold
from xm.store.journal.entity import INSTRUCTION_TYPE, Entity, merged
from xm.store.journal.index_keys import as_text
from xm.store.journal.marks import archived
from xm.store.read.selection import Selection
from xm.store.read.serialize import Json, quoted
from xm.store.read.view import View
from xm.store.text.sameness import statement_key
from xm.store.write.edits import edit
from xm.store.write.transaction import Transaction
from xm.types.instructions import Instruction, Layer

# Strongest first. A locked rule is stronger than all of them.
PRECEDENCE: tuple[Layer, ...] = ("local", "role", "project", "user", "org")

MAX_INSTRUCTIONS = 2_000
MAX_CHARACTERS = 10_000

_INSTRUCTIONS = Selection("e.kind = 'instruction'")


@dataclass(frozen=True)
class Setting:
    """Where and for whom instructions are read or written. Only a caller `on_node` sees the layer `local`."""

    on_node: bool
    # The names of one project. New rules are stored under the first.
    project: Sequence[str] = ()
    role: str | None = None

    def target(self, layer: str) -> str | None:
        """The project or role that a rule of this layer is for. None means any."""
        return next(iter(self._names(layer)), None)

    def admits(self, rule: Entity) -> bool:
        return rule.fields.get("for") in (None, *self._names(rule.layer))

    def _names(self, layer: str) -> list[str]:
        names = [self.role] if layer == "role" else self.project if layer in ("project", "local") else ()
        return [fold(name) for name in names if name]


def strength(rule: Entity) -> int:
    """0 is the strongest."""
    return 0 if rule.fields.get("locked") else 1 + PRECEDENCE.index(rule.layer)


def all_instructions(view: View, setting: Setting) -> list[Entity]:
    """Strongest first, and within a layer in the order written."""
    return sorted(
        (rule for rule in view.scan(_INSTRUCTIONS) if setting.on_node or rule.layer != "local"), key=strength
    )


def applying(view: View, setting: Setting) -> list[Entity]:
    return list(filter(setting.admits, all_instructions(view, setting)))


def find_instruction(view: View, setting: Setting, id_: str) -> Entity:
    if not (rule := next((each for each in all_instructions(view, setting) if each.id == id_.strip()), None)):
        raise NotFound(f"no instruction {quoted(id_)}; see 'xm instruction list'")
    return rule


def instruction_json(rule: Entity) -> Instruction:
    fields = rule.fields
    return {
        "id": rule.id,
        "type": "instruction",
        "content": fields["content"],
        "layer": rule.layer,
        "for": fields.get("for"),
        "locked": bool(fields.get("locked")),
        "section": fields.get("section"),
        "paths": fields.get("paths"),
        "file": fields.get("file"),
        "origin": rule.origin,
        "created_at": format_time(rule.created_at),
    }


Identity = tuple[str, tuple[str, ...]]


def identity(content: str, paths: Iterable[str] | None) -> Identity:
    """For other files, the same statement is another rule."""
    return statement_key(content), tuple(sorted(paths or ()))


def identity_of(rule: Entity) -> Identity:
    return identity(rule.fields["content"], rule.fields.get("paths"))


def place_of(rule: Entity) -> tuple[Identity, str, str | None]:
    return identity_of(rule), rule.layer, rule.fields.get("for")


class Instructor:
    """Changes to a space's instructions in one batch."""

    def __init__(self, tx: Transaction, setting: Setting) -> None:
        self._tx, self.setting = tx, setting
        self.rules = all_instructions(tx.view, setting)
        self._placed = {place_of(rule): rule for rule in self.rules}

    def add(
        self,
        content: str,
        layer: Layer,
        *,
        locked: bool = False,
        paths: list[str] | None = None,
        **details: str | None,
    ) -> Entity:
        """The same words for the same layer and files are one rule."""
        tx, target = self._tx, self.setting.target(layer)
        if not (content := content.lstrip("\r\n").rstrip()):
            raise InvalidInput("the instruction is empty")
        if layer == "local" and not self.setting.on_node:
            raise Denied("the layer 'local' belongs to the node itself")
        if locked and layer != "org":
            raise InvalidInput("only the organisation's rules can be locked; add --layer org")
        if locked:
            tx.require("admin")
        if rule := self._placed.get((identity(content, paths), layer, target)):
            return self.change(rule, {"locked": True}) if locked and not rule.fields.get("locked") else rule
        if len(content) > MAX_CHARACTERS or len(self.rules) >= MAX_INSTRUCTIONS:
            raise LimitExceeded(
                f"a space holds at most {MAX_INSTRUCTIONS:,} instructions of {MAX_CHARACTERS:,} characters"
            )
        fields = merged(
            {}, {"content": content, "for": target, "locked": locked or None, "paths": paths, **details}
        )
        rule = tx.batch.create("instruction", INSTRUCTION_TYPE, fields, tx.batch.at, layer=layer)
        self.rules.append(rule)
        self._placed[place_of(rule)] = rule
        return rule

    def change(self, rule: Entity, fields: Json) -> Entity:
        if rule.fields.get("locked"):
            self._tx.require("admin")
        after = self._tx.batch.append(rule, "set", self._tx.batch.at, fields)
        self.rules[self.rules.index(rule)] = self._placed[place_of(after)] = after
        return after

    def remove(self, rule: Entity) -> None:
        if rule.fields.get("locked"):
            self._tx.require("admin")
        self._tx.batch.append(rule, "delete", self._tx.batch.at, {})
        self.rules.remove(rule)
        self._placed.pop(place_of(rule), None)

    def promote(self, ref: str, text: str | None, layer: Layer, *, locked: bool) -> Entity:
        """Make a record's words an instruction, and archive the record."""
        record = self._learning(ref)
        if (archived(record) or {}).get("reason") == "promoted":
            raise Conflict(f"{quoted(ref)} has been made an instruction already")
        values = self._tx.view.catalog.named(record.type, record.fields)
        if text is None:
            if len(values) != 1 and "content" not in values:
                raise Conflict(f"{quoted(ref)} has no one text; give the instruction's words with --text")
            text = as_text(values.get("content", next(iter(values.values()))))
        rule = self.add(text, layer, locked=locked)
        self._tx.batch.mark(record, "archived", {"reason": "promoted", "by": None})
        return rule

    def decline(self, ref: str) -> Entity:
        """The record is not offered again until it has helped some more."""
        return self._tx.batch.mark(self._learning(ref), "declined")

    def _learning(self, ref: str) -> Entity:
        self._tx.require("read")
        return self._tx.find(ref)


@edit("instruct", whole=True)
def instructor_for(tx: Transaction, setting: Setting) -> Instructor:
    return Instructor(tx, setting)
