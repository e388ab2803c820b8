"""Instructions that repeat or may contradict each other, judged by their words. This only warns."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from xm.store.instructions.rules import strength
from xm.store.journal.entity import Entity
from xm.store.read.serialize import quoted
from xm.store.text.sameness import statement_key
from xm.store.text.terms import stems
from xm.types.instructions import Lint

MAX_LINES = 200
_LONGEST_COMPARED = 40
_NEGATION = re.compile(r"not?|never|avoid|cannot|\w+n['’]t")
_NEUTRAL = frozenset({"a", "an", "the", "please", "do", "does", "can", "always", "must", "should", "ever"})


@dataclass(frozen=True)
class Clash:
    """`first` is the stronger, or in one layer the newer."""

    kind: Literal["duplicate", "conflict"]
    first: Entity
    second: Entity


def _claim(text: str) -> tuple[tuple[str, ...], bool]:
    """A rule's stems, with their signs, and whether it is negated."""
    words = [word.strip(',;:!"`') for word in statement_key(text).split()]
    words = [word.lower() if word.isalpha() and len(word) > 2 else word for word in words]
    kept = [word for word in words if not _NEGATION.fullmatch(word)]
    claim = [word for word in kept if word not in _NEUTRAL]
    return tuple(stems(claim or words)), (len(words) - len(kept)) % 2 == 1


def clashes(rules: list[Entity]) -> Iterator[Clash]:
    """Each rule's clash, if any, with the strongest that has its claim, or differs from it by a word."""
    ranked = sorted(rules, key=lambda rule: (strength(rule), -rule.n))
    earlier: defaultdict[object, list[tuple[Entity, bool]]] = defaultdict(list)
    for rule in ranked:
        (claim, is_negated), paths = _claim(rule.fields["content"]), tuple(rule.fields.get("paths") or ())
        # A list of like rules in one layer is no contradiction, unless they differ in a number.
        gaps = (
            [(n, word[:1].isdigit()) for n, word in enumerate(claim)]
            if 3 <= len(claim) <= _LONGEST_COMPARED
            else []
        )
        keys = [((paths, claim[:n], claim[n + 1 :]), is_number) for n, is_number in gaps]
        if same := earlier[paths, claim]:
            yield Clash("duplicate" if same[0][1] == is_negated else "conflict", same[0][0], rule)
        else:
            rivals = (
                other
                for key, is_number in keys
                for other, negated in earlier[key]
                if not (negated or is_negated) and (is_number or strength(other) != strength(rule))
            )
            if rival := next(rivals, None):
                yield Clash("conflict", rival, rule)
        for key in ((paths, claim), *(key for key, _ in keys)):
            if len(earlier[key]) < 2:
                earlier[key].append((rule, is_negated))


def lint(rules: list[Entity], lines: int) -> list[Lint]:
    warnings: list[Lint] = []
    if lines > MAX_LINES:
        message = f"the rules take {lines} lines; agents follow more than {MAX_LINES} less well"
        warnings.append({"kind": "length", "message": message, "ids": []})
    for clash in clashes(rules):
        first, second = (
            f"{quoted(rule.fields['content'])} ({rule.layer})" for rule in (clash.first, clash.second)
        )
        verb = "may repeat" if clash.kind == "duplicate" else "may contradict, and would yield to,"
        warnings.append(
            {
                "kind": clash.kind,
                "message": f"{second} {verb} {first}",
                "ids": [clash.second.id, clash.first.id],
            }
        )
    return warnings
