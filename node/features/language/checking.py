"""Comparing what a model reads in a text with what a schema's author expects."""

from xm.node.features.language.draft import Draft
from xm.schemas.cases import Case, Expected
from xm.schemas.values import fold
from xm.store.journal.index_keys import as_text
from xm.store.read.serialize import Json


def differences(case: Case, draft: Draft) -> list[Json]:
    """Each expected record is paired with the extracted one of its type that agrees with it most."""
    extracted = [
        Expected(
            record.kind.name, {name: value for name, value in record.values.items() if value is not None}
        )
        for record in draft.records.values()
        if record.action != "delete" and not record.missing
    ]
    found: list[Json] = []

    def diff_from(expected: Expected, got: Expected) -> Json:
        defaults = {name: spec.default for name, spec in draft.schema.objects[got.type].fields.items()}
        return _diff(expected, defaults | got.values)

    def distance(expected: Expected) -> int:
        return min((len(diff_from(expected, e)) for e in extracted if e.type == expected.type), default=0)

    # The closest first, or a missing record would take the partner of another.
    for expected in sorted(case.records, key=lambda each: (distance(each), -len(each.values))):
        rivals = [each for each in extracted if each.type == expected.type]
        if not rivals:
            found.append({"problem": "missing", "type": expected.type, "values": expected.values})
            continue
        best = min(rivals, key=lambda each: len(diff_from(expected, each)))
        extracted.remove(best)
        if diff := diff_from(expected, best):
            found.append({"problem": "differs", "type": expected.type, "fields": diff})
    return found + [{"problem": "unexpected", "type": each.type, "values": each.values} for each in extracted]


def _diff(expected: Expected, got: Json) -> Json:
    return {
        name: {"expected": value, "got": got.get(name)}
        for name, value in expected.values.items()
        if (value is None) != (got.get(name) is None) or fold(as_text(value)) != fold(as_text(got.get(name)))
    }
