"""The versions of a space's schema: making the next, going back, and listing them."""

from dataclasses import dataclass
from typing import cast

from xm.schemas import diff as diffs
from xm.schemas.document import to_document
from xm.schemas.model import Schema
from xm.schemas.plan import Plan
from xm.schemas.times import format_time
from xm.store.journal.catalog import Catalog
from xm.store.migrate.conform import Conformer
from xm.store.migrate.migration import Progress, migrate, renames_between
from xm.store.migrate.rollback import roll_back
from xm.store.read.view import View
from xm.store.write.edits import edit
from xm.store.write.transaction import Transaction
from xm.types.schema import Migration, SchemaVersion, Step, Summary


@dataclass(frozen=True)
class Consent:
    """What the caller has agreed to. A dry run is never committed."""

    allow_loss: bool
    dry_run: bool
    shown: str | None


@edit("schema", whole=True)
def apply_schema(
    tx: Transaction, schema: Schema, plan: Plan, strict: bool | None, consent: Consent, progress: Progress
) -> Migration:
    strict = tx.view.catalog.strict if strict is None else strict
    return _verdict(tx, migrate(tx, schema, plan, strict=strict, progress=progress), consent)


@edit("schema", whole=True)
def roll_back_schema(tx: Transaction, consent: Consent, progress: Progress) -> Migration:
    return _verdict(tx, roll_back(tx, progress), consent)


def _verdict(tx: Transaction, done: Conformer, consent: Consent) -> Migration:
    report = done.report()
    tx.outcome.add(report, to_document(done.new.schema))
    tx.outcome.require(consent.shown, "see it again with --dry-run")
    result = cast(Migration, {**summary(done.new.schema), **report, "shown": tx.outcome.token})
    refusal = done.refusal(allow_loss=consent.allow_loss)
    if consent.dry_run:
        tx.may_commit = False
        result["dry_run"], result["refusal"] = True, refusal.message if refusal else None
        return result
    if refusal:
        raise refusal
    done.require_authority()
    return result


def summary(schema: Schema) -> Summary:
    return {"title": schema.title, "objects": list(schema.objects), "relations": list(schema.relations)}


def step_json(step: diffs.Step) -> Step:
    return {"action": step.action, "kind": step.kind, "name": step.name, "detail": step.detail}


def schema_history(view: View) -> list[SchemaVersion]:
    items: list[SchemaVersion] = []
    previous = Catalog()
    for catalog, batch, recorded_at, node, capability, status in view.schema_versions():
        steps = diffs.diff(previous.schema, catalog.schema, renames_between(previous, catalog))
        items.append(
            {
                "version": catalog.version,
                "batch": batch,
                "recorded_at": format_time(recorded_at),
                "by": {"node": node, "capability": capability},
                "status": status,
                "steps": [step_json(step) for step in steps],
            }
        )
        previous = catalog
    return items
