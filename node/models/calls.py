"""Calls to the language model for one caller: its budget, waiting out rate limits, and the trace."""

import logging
import sqlite3
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import trio

from xm.errors import LimitExceeded, NotFound, Unreachable, XmError
from xm.node.core.access import Access
from xm.node.core.call import Call, Service
from xm.node.core.capabilities.tree import Capability
from xm.node.core.core import Core
from xm.node.models.models import Models
from xm.store.journal.entity import encode
from xm.store.journal.ids import new_id
from xm.store.journal.traces import TraceStore
from xm.store.read.serialize import Json

Messages = list[dict[str, str]]

NO_MODEL = (
    "no language model is set; run 'xm config set model NAME' with any litellm name (and set api_base for a "
    "local server), or start the daemon with XM_MODEL"
)
NO_BUDGET = "this capability has no model budget left; the owner grants one with 'xm cap budget'"
_TOO_LITTLE = "this capability's model budget cannot cover the next call"

# A smaller budget could not pay for a prompt and a reply.
SMALLEST_BUDGET = 2_000
_SMALLEST_REPLY = 256
# How long failures of each kind are retried: while someone waits, and in the background.
_PATIENCE = {"busy": (20, 3600), "unreachable": (0, 15), "timeout": (0, 15)}
_LONGEST_PAUSE = 60


def obstacle(core: Core, payer: Capability, *, for_owner: bool) -> str | None:
    """Why a capability cannot use a model now."""
    if core.config.model is None:
        # A problem with the settings names a path on the node.
        return (for_owner and core.settings.problem) or NO_MODEL
    return NO_BUDGET if payer.budget_left < SMALLEST_BUDGET else None


@dataclass
class Trace:
    id: str
    # Facts or questions for which the schema had no place.
    gaps: list[str] = field(default_factory=list)


class Calls(Service):
    def __init__(self, call: Call, models: Models) -> None:
        super().__init__(call)
        self._models = models
        self.access = Access(call)
        self.steps: list[Json] = []
        # While this is true, nobody waits, so failures are retried for longer.
        self.in_background: Callable[[], bool] = bool

    @property
    def obstacle(self) -> str | None:
        capability = self._call.capability
        return obstacle(self._call.core, capability, for_owner=capability.is_root)

    @property
    def has_judge(self) -> bool:
        return self._call.core.config.judge_model is not None

    def require(self) -> None:
        """For work that cannot do without a model."""
        if reason := self.obstacle:
            raise Unreachable(reason)

    @asynccontextmanager
    async def traced(self, kind: str, id_: str | None = None) -> AsyncIterator[Trace]:
        """Keep the body's model calls, however it ends. Failing to keep them fails nothing."""
        call, trace, self.steps = self._call, Trace(id_ or new_id()), []
        store, epoch = TraceStore(space := call.space()), await call.consult(lambda snapshot: snapshot.epoch)
        try:
            yield trace
        except XmError as error:
            self.steps.append({"stage": "failed", "error": error.message})
            error.details["trace"] = trace.id
            raise
        finally:
            call.rests = False  # a revocation waits for this
            try:
                with trio.CancelScope(shield=True):
                    # Dropping a space erases its traces, and one that does not exist cannot be dropped.
                    if space.state != "absent":
                        await call.in_thread(
                            lambda: store.add(
                                trace.id, call.capability.id, kind, self.steps, trace.gaps, epoch
                            )
                        )
            except (XmError, sqlite3.Error, OSError) as cause:
                logging.getLogger(__name__).warning("a trace was not kept: %s", type(cause).__name__)

    async def complete(self, stage: str, messages: Messages, shape: Json, *, judge: bool = False) -> Json:
        """A reply with its `text`. `shape` is the JSON Schema that it should follow."""
        core = self._call.core
        model = core.config.judge_model if judge else core.config.model
        if model is None:
            raise Unreachable("the model was unset meanwhile")
        forms: list[Json | None] = [
            {"type": "json_schema", "json_schema": {"name": stage, "schema": shape, "strict": True}},
            {"type": "json_object"},
            None,
        ]
        form, pause, paused = self._models.output_forms.get(model, 0), 0.5, 0.0
        while "failure" in (reply := await self._attempt(stage, model, messages, forms[form])):
            if reply["failure"] == "rejected" and forms[form]:
                form += 1  # servers differ in what they accept, and say so only by refusing
                continue
            pause = max(min(2 * pause, _LONGEST_PAUSE), reply.get("retry_after", 0))
            if (paused := paused + pause) > _PATIENCE.get(reply["failure"], (0, 0))[self.in_background()]:
                raise Unreachable(f"the model call failed: {self.steps[-1]['error']}")
            await trio.sleep(pause)
        self._models.output_forms[model] = form
        return reply

    async def _attempt(self, stage: str, model: str, messages: Messages, form: Json | None) -> Json:
        core, capability = self._call.core, self._call.capability
        config = core.config
        if (space := self._call.space()).state == "dropped":
            raise NotFound(f"space '{space.name}' was dropped")
        # No tokenizer makes more than one token of a byte.
        prompt = len(encode([messages, form]).encode())
        most = int(min(config.max_output_tokens, capability.budget_left - prompt))
        if most < _SMALLEST_REPLY:
            raise LimitExceeded(f"{_TOO_LITTLE} ({prompt + _SMALLEST_REPLY:,} tokens); see 'xm cap budget'")
        arguments: dict[str, Any] = {
            "model": model,
            "messages": messages,
            "max_tokens": most,
            "response_format": form,
            "api_base": config.api_base,
            "api_key": config.api_key and config.api_key.get_secret_value(),
        }
        # Paid in advance, so that neither parallel calls nor a crash can overspend.
        refund = core.capabilities.spend(capability, prompt + most)
        if not capability.is_root:
            await core.capabilities.save()
        start = time.monotonic()
        reply = await self._models.litellm.call("complete", arguments, config.model_timeout)
        step = {"stage": stage, "model": model, "seconds": round(time.monotonic() - start, 3)}
        if "failure" in reply:
            used = prompt if reply["failure"] == "timeout" else 0
            # A provider's words are for the owner.
            step["error"] = reply["message"] if capability.is_root else reply["failure"]
        else:
            used = reply["tokens_in"] + reply["tokens_out"] or (prompt + len(encode(reply["text"]))) // 2
            step |= {name: reply[name] for name in ("tokens_in", "tokens_out", "cost")}
        was_short = any(link.budget < SMALLEST_BUDGET for link in capability.chain)
        refund(prompt + most - used)
        if was_short:  # jobs may have been passed over while the advance was held
            core.announce_model_change()
        self.steps.append(step)
        return reply
