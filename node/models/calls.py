"""Calls to the language model for one caller: its budget, waiting out rate limits, and the trace."""

import logging
import math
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
from xm.node.core.config import SMALLEST_REPLY
from xm.node.core.core import Core
from xm.node.models.models import Models
from xm.node.models.negotiation import Terms
from xm.node.models.provider_errors import failure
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
# How long failures of each kind are retried: while someone waits, and in the background.
_PATIENCE = {"busy": (20, 3600), "broken": (20, 3600), "unreachable": (0, 15), "timeout": (0, 15)}
_LONGEST_PAUSE = 60


def obstacle(core: Core, payer: Capability, *, for_owner: bool) -> str | None:
    """Why a capability cannot use a model now."""
    if core.config.model is None:
        # A problem with the settings names a path on the node.
        return (for_owner and core.settings.problem) or NO_MODEL
    return NO_BUDGET if payer.budget_left < SMALLEST_BUDGET else None


class PromptTooLong(Unreachable):
    """The model's context is too small. A shorter text may fit."""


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

    async def complete(
        self, stage: str, messages: Messages, shape: Json, *, lasting: int = 0, judge: bool = False
    ) -> Json:
        """A reply with its `text`. `shape` is the JSON Schema that it should follow.

        The first `lasting` characters of the user's message are the same in many calls.
        """
        config, negotiated = self._call.core.config, self._models.negotiated
        if (model := config.judge_model if judge else config.model) is None:
            raise Unreachable("the model was unset meanwhile")
        terms = first = negotiated.terms_for(model, config)
        arguments = {
            "model": model,
            "messages": messages,
            "lasting": lasting,
            "api_base": config.api_base,
            "api_key": config.api_key and config.api_key.get_secret_value(),
            "options": config.model_options,
        }
        pause, paused = 0.5, 0.0
        while kind := (reply := await self._attempt(stage, arguments, shape, terms)).get("failure"):
            # Only the owner's call may go without a limit, since a budget is paid in advance.
            if (other := terms.after(kind, reply["limit"])) and (other.limit_name or not self._is_metered):
                terms = other
                continue
            pause = max(min(2 * pause, _LONGEST_PAUSE), reply.get("retry_after", 0))
            if (paused := paused + pause) > _PATIENCE.get(kind, (0, 0))[self.in_background()]:
                wait = f"; it asks to wait {reply['retry_after']:.0f} s" if reply.get("retry_after") else ""
                error = PromptTooLong if kind == "too_long" else Unreachable
                raise error(self.steps[-1]["error"] + (wait if kind == "busy" else ""))
            await trio.sleep(pause)
        negotiated.accepted(model, first, terms, kept_limit=reply["tokens_out"] <= reply["limit"])
        return reply

    @property
    def _is_metered(self) -> bool:
        return self._call.capability.budget_left < math.inf

    async def _attempt(self, stage: str, arguments: dict[str, Any], shape: Json, terms: Terms) -> Json:
        core, capability = self._call.core, self._call.capability
        config, model, form = core.config, arguments["model"], terms.response_format(stage, shape)
        if (space := self._call.space()).state == "dropped":
            raise NotFound(f"space '{space.name}' was dropped")
        # No tokenizer makes more than one token of a byte.
        prompt = len(encode([arguments["messages"], form]).encode())
        most = int(min(config.output_limit, terms.most_tokens, capability.budget_left - prompt))
        if most < SMALLEST_REPLY:
            raise LimitExceeded(f"{_TOO_LITTLE} ({prompt + SMALLEST_REPLY:,} tokens); see 'xm cap budget'")
        if terms.limit_name or self._is_metered:
            arguments = arguments | {terms.limit_name or "max_tokens": most}
        arguments = arguments | {"response_format": form}
        # Paid in advance, so that neither parallel calls nor a crash can overspend.
        refund = core.capabilities.spend(capability, prompt + most)
        if not capability.is_root:
            await core.capabilities.save()
        start = time.monotonic()
        reply = await self._models.litellm.call("complete", arguments, config.model_timeout)
        step = {"stage": stage, "model": model, "seconds": round(time.monotonic() - start, 3)}
        if "failure" in reply:
            used = prompt if reply["failure"] == "timeout" else 0
            said = reply if "summary" in reply else failure(reply["failure"], words=reply["message"])
            # A provider's words are for the owner.
            step["error"] = f"{model}: {said['message']}" if capability.is_root else said["summary"]
        else:
            used = reply["tokens_in"] + reply["tokens_out"] or (prompt + len(encode(reply["text"]))) // 2
            step |= {name: reply[name] for name in ("tokens_in", "tokens_cached", "tokens_out", "cost")}
        was_short = any(link.budget < SMALLEST_BUDGET for link in capability.chain)
        refund(prompt + most - used)
        if was_short:  # jobs may have been passed over while the advance was held
            core.announce_model_change()
        self.steps.append(step)
        return reply | {"limit": most}
