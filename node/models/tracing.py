"""Keeping what a model was asked to do, and what the schema could not hold."""

import logging
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import trio

from xm.errors import NotFound, XmError
from xm.node.core.access import Access
from xm.node.models.calls import Calls
from xm.schemas.times import format_time
from xm.store.journal.ids import new_id
from xm.store.journal.traces import TraceStore
from xm.store.read.serialize import Json, quoted


@dataclass
class Trace:
    id: str
    # Facts or questions for which the schema had no place.
    gaps: list[str] = field(default_factory=list)


@asynccontextmanager
async def traced(calls: Calls, kind: str, id_: str | None = None) -> AsyncIterator[Trace]:
    """Keep the body's model calls, however it ends. A trace is an aid: failing to keep it fails nothing."""
    access, trace = calls.access, Trace(id_ or new_id())
    notebook, epoch = TraceStore(access.space()), await access.consult(lambda snapshot: snapshot.epoch)
    try:
        yield trace
    except XmError as error:
        calls.steps.append({"stage": "failed", "error": error.message})
        error.details["trace"] = trace.id
        raise
    finally:
        access.rests = False  # a revocation waits for this
        try:
            with trio.CancelScope(shield=True):
                await access.in_thread(
                    lambda: notebook.add(trace.id, access.capability.id, kind, calls.steps, trace.gaps, epoch)
                )
        except (XmError, sqlite3.Error, OSError) as cause:
            logging.getLogger(__name__).warning("a trace was not kept: %s", type(cause).__name__)


async def trace_json(access: Access, id_: str) -> Json:
    notebook = TraceStore(access.space())
    runs = [run for run in await access.in_thread(lambda: notebook.trace(id_)) if access.answers_for(run[0])]
    if not runs:
        raise NotFound(f"no trace {quoted(id_)} in this space; one is kept once a model has been called")
    steps = [step | {"run": number} for number, run in enumerate(runs, start=1) for step in run[3]]
    return {"id": id_, "kind": runs[0][1], "at": format_time(runs[0][2]), "steps": steps, **usage(steps)}


def usage(steps: list[Json]) -> Json:
    costs = [step["cost"] for step in steps if step.get("cost") is not None]
    return {
        "calls": sum("model" in step for step in steps),
        **{name: sum(step.get(name, 0) for step in steps) for name in ("tokens_in", "tokens_out")},
        # In US dollars, where litellm knows the model's price.
        "cost": sum(costs) if costs else None,
    }
