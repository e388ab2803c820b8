"""The process that talks to model providers. litellm takes seconds and 250 MB to load."""

import os
import re
from contextlib import suppress
from functools import partial
from typing import Any

from xm.node.models.serving import Answer, serve

_MESSAGE_LENGTH = 300


async def _complete(litellm: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    response = await litellm.acompletion(**arguments, temperature=0, drop_params=True)
    choice, usage = response.choices[0], getattr(response, "usage", None)
    return {
        "text": choice.message.content or "",
        "cut_off": choice.finish_reason == "length",
        "tokens_in": getattr(usage, "prompt_tokens", 0),
        "tokens_out": getattr(usage, "completion_tokens", 0),
        "cost": response._hidden_params.get("response_cost"),
    }


async def _embed(litellm: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    response = await litellm.aembedding(**arguments, drop_params=True)
    return {
        "vectors": [
            [float(x) for x in each["embedding"]]
            for each in sorted(response.data, key=lambda each: each["index"])
        ]
    }


async def _rerank(litellm: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    del arguments["max_retries"]
    scores = {
        each["index"]: float(each["relevance_score"]) for each in (await litellm.arerank(**arguments)).results
    }
    return {"scores": [scores.get(n, min(scores.values()) - 1) for n in range(len(arguments["documents"]))]}


_CALLS = {"complete": _complete, "embed": _embed, "rerank": _rerank}


def _failure(litellm: Any, error: Exception, arguments: dict[str, Any]) -> dict[str, Any]:
    status = getattr(error, "status_code", None)
    if isinstance(error, litellm.Timeout):
        kind = "timeout"
    elif isinstance(error, litellm.APIConnectionError) or "Connection error" in str(error):
        kind = "unreachable"
    else:
        kind = (
            "busy"
            if status in (429, 500, 502, 503, 504, 529)
            else "rejected"
            if status in (400, 422)
            else "refused"
        )
    message = " ".join(str(error).split())
    # Providers echo keys, and addresses may hold passwords.
    secrets = [value for name, value in os.environ.items() if re.search("KEY|TOKEN|SECRET", name)]
    for secret in (*secrets, arguments.get("api_key"), arguments.get("api_base")):
        if secret and len(secret) > 5:
            message = message.replace(secret, "…")
    retry_after = 0.0
    with suppress(TypeError, ValueError, KeyError, AttributeError):
        retry_after = float(error.litellm_response_headers["retry-after"])  # type: ignore[attr-defined]
    return {
        "failure": kind,
        "status": status,
        "message": message[:_MESSAGE_LENGTH],
        "retry_after": retry_after,
    }


async def _answer(litellm: Any, call: str, arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        # A local server needs no key, but the client libraries insist on one.
        keyless = arguments.get("api_base") and not arguments.get("api_key")
        if keyless and not litellm.validate_environment(arguments["model"])["keys_in_environment"]:
            arguments["api_key"] = "none"
        return await _CALLS[call](litellm, {**arguments, "max_retries": 0})
    except Exception as error:
        return _failure(litellm, error, arguments)


def _load() -> Answer:
    # No download of a price list or a table of headers, and no reading of whatever `.env` file lies nearby.
    os.environ |= {
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_OFFLINE_MODE": "True",
        "LITELLM_MODE": "PRODUCTION",
    }
    import litellm

    litellm.telemetry = False
    return partial(_answer, litellm)


if __name__ == "__main__":
    serve(_load)
