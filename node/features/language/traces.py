"""What is kept of earlier model calls: their traces, and what they found lacking in the schema."""

from xm.errors import NotFound
from xm.node.core.call import Call, Service
from xm.schemas.times import format_time
from xm.store.journal.traces import Suggestion, TraceStore
from xm.store.read.serialize import quoted
from xm.types.language import Trace


class Traces(Service):
    async def show(self, id_: str) -> Trace:
        """Only to the capability that made it, and to those that manage it."""
        call, store = self._call, TraceStore(self._call.space())
        runs = [run for run in await call.in_thread(lambda: store.trace(id_)) if call.answers_for(run[0])]
        if not runs:
            raise NotFound(f"no trace {quoted(id_)} in this space; one is kept once a model has been called")
        steps = [step | {"run": number} for number, run in enumerate(runs, start=1) for step in run[3]]
        costs = [step["cost"] for step in steps if "cost" in step]
        return {
            "id": id_,
            "kind": runs[0][1],
            "at": format_time(runs[0][2]),
            "steps": steps,
            "calls": sum("model" in step for step in steps),
            "tokens_in": sum(step.get("tokens_in", 0) for step in steps),
            "tokens_cached": sum(step.get("tokens_cached", 0) for step in steps),
            "tokens_out": sum(step.get("tokens_out", 0) for step in steps),
            # A sum of only the known costs would pass for the whole.
            "cost": sum(costs) if costs and all(costs) else None,
        }


class Suggestions(Service):
    """The gaps quote every caller's texts and questions, so this needs all of the space."""

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        call.require_whole("schema", "read")
        self._store = TraceStore(call.space())

    async def gaps(self) -> list[tuple[int, str, str]]:
        return await self._call.in_thread(self._store.gaps)

    async def waiting(self) -> Suggestion | None:
        return await self._call.in_thread(self._store.suggestion)

    async def named(self, id_: str) -> Suggestion:
        if (suggestion := await self.waiting()) is None or suggestion.id != id_:
            raise NotFound(f"no suggestion {quoted(id_)} waits; see 'xm schema suggest'")
        return suggestion

    async def keep(self, suggestion: Suggestion) -> None:
        await self._call.in_thread(lambda: self._store.suggest(suggestion))

    async def settle(self, suggestion: Suggestion) -> None:
        await self._call.in_thread(lambda: self._store.settle(suggestion))
