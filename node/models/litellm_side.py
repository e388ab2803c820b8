"""The process that talks to model providers. litellm takes seconds and 250 MB to load."""

import os
from functools import partial
from typing import Any

from xm.node.models.provider_errors import explain
from xm.node.models.provider_requests import reply_from, request_for
from xm.node.models.serving import Answer, serve


async def _complete(litellm: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    request = request_for(litellm, arguments)
    return reply_from(await litellm.acompletion(**request), request)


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


async def _answer(litellm: Any, call: str, arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        # A local server needs no key, but the client libraries insist on one.
        keyless = arguments.get("api_base") and not arguments.get("api_key")
        if keyless and not litellm.validate_environment(arguments["model"])["keys_in_environment"]:
            arguments["api_key"] = "none"
        return await _CALLS[call](litellm, {**arguments, "max_retries": 0})
    except Exception as error:
        return explain(error, call, arguments)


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
