"""Calls to the language model for one caller: its budget, waiting out rate limits, and the trace."""

import time
from collections.abc import Callable
from typing import Any

import trio

from xm.errors import LimitExceeded, NotFound, Unreachable
from xm.node.core.access import Access
from xm.node.core.capabilities.tree import Capability
from xm.store.journal.entity import encode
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


def obstacle(access: Access, payer: Capability | None = None) -> str | None:
    """Why the caller, or another capability, cannot use a model now."""
    if access.node.config.model is None:
        # A problem with the settings names a path on the node.
        return (access.capability.is_root and access.node.settings.problem) or NO_MODEL
    return NO_BUDGET if (payer or access.capability).budget_left < SMALLEST_BUDGET else None


class Calls:
    def __init__(self, access: Access, *, in_background: Callable[[], bool] = bool) -> None:
        self.access = access
        self.steps: list[Json] = []
        self._in_background = in_background

    @classmethod
    def required(cls, access: Access) -> "Calls":
        """For work that cannot do without a model."""
        if reason := obstacle(access):
            raise Unreachable(reason)
        return cls(access)

    async def complete(self, stage: str, messages: Messages, shape: Json, *, judge: bool = False) -> Json:
        """A reply with its `text`. `shape` is the JSON Schema that it should follow."""
        node = self.access.node
        model = node.config.judge_model if judge else node.config.model
        if model is None:
            raise Unreachable("the model was unset meanwhile")
        forms: list[Json | None] = [
            {"type": "json_schema", "json_schema": {"name": stage, "schema": shape, "strict": True}},
            {"type": "json_object"},
            None,
        ]
        form, pause, paused = node.output_forms.get(model, 0), 0.5, 0.0
        while "failure" in (reply := await self._call(stage, model, messages, forms[form])):
            if reply["failure"] == "rejected" and forms[form]:
                form += 1  # servers differ in what they accept, and say so only by refusing
                continue
            pause = max(min(2 * pause, _LONGEST_PAUSE), reply.get("retry_after", 0))
            if (paused := paused + pause) > _PATIENCE.get(reply["failure"], (0, 0))[self._in_background()]:
                raise Unreachable(f"the model call failed: {self.steps[-1]['error']}")
            await trio.sleep(pause)
        node.output_forms[model] = form
        return reply

    async def _call(self, stage: str, model: str, messages: Messages, form: Json | None) -> Json:
        node, capability = self.access.node, self.access.capability
        config = node.config
        if (space := self.access.space()).state == "dropped":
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
        refund = node.capabilities.spend(capability, prompt + most)
        if not capability.is_root:
            await node.capabilities.save()
        start = time.monotonic()
        reply = await node.litellm.call("complete", arguments, config.model_timeout)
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
            node.jobs.announce(*(space.id for space in node.spaces.all()))
        self.steps.append(step)
        return reply
