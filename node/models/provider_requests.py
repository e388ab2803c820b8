"""What each provider is sent, and what is taken from its reply. This runs in litellm's process.

No temperature is sent: models that reason refuse one, and some others loop at zero.
"""

from typing import Any

Json = dict[str, Any]

LIMIT_NAMES = ("max_completion_tokens", "max_tokens")

_OLLAMA = ("ollama", "ollama_chat")
_SMALLEST_CONTEXT, _CONTEXT_STEP = 16_384, 8_192
# Ollama loads a model anew for each other size of context, so that of a model only ever grows.
_contexts: dict[str, int] = {}


def request_for(litellm: Any, arguments: Json) -> Json:
    """The arguments of `litellm.acompletion`. The owner's `options` outrank all but the limit."""
    request = {name: value for name, value in arguments.items() if name not in ("options", "lasting")}
    options = {name: value for name, value in arguments["options"].items() if name not in LIMIT_NAMES}
    model, provider, *_ = litellm.get_llm_provider(request["model"], options.get("custom_llm_provider"))
    if provider in _OLLAMA:
        request |= _for_ollama(model, request, options)
    else:
        known = litellm.model_cost.get(f"{provider}/{model}") or litellm.model_cost.get(model) or {}
        for name in request.keys() & LIMIT_NAMES:
            request[name] = min(request[name], known.get("max_output_tokens") or request[name])
    if provider == "anthropic":
        request["messages"] = _marked_for_cache(request["messages"], arguments["lasting"])
    if provider in ("openai", "azure", *litellm.openai_compatible_providers):
        # litellm would drop these without a word, for a model that it does not know.
        supported = litellm.get_supported_openai_params(model, provider) or ()
        request["allowed_openai_params"] = [
            name
            for name in options
            if name in litellm.OPENAI_CHAT_COMPLETION_PARAMS and name not in supported
        ]
    return {"drop_params": True, **request, **options}


def _for_ollama(model: str, request: Json, options: Json) -> Json:
    """Left alone, Ollama cuts a prompt to a few thousand tokens, and a model thinks for minutes."""
    # Three bytes to a token is on the safe side for most text. Where it is not, Ollama refuses.
    prompt = sum(len(message["content"].encode()) for message in request["messages"]) // 3
    needed = prompt + max(request.get(name, 0) for name in LIMIT_NAMES)
    _contexts[model] = max(
        _contexts.get(model, _SMALLEST_CONTEXT), -(-needed // _CONTEXT_STEP) * _CONTEXT_STEP
    )
    settings: Json = {"num_ctx": _contexts[model], "extra_body": {"truncate": False}}
    if not options.keys() & {"think", "reasoning_effort"}:
        settings["think"] = "low" if "gpt-oss" in model else False  # that one cannot be switched off
    return settings


def _marked_for_cache(messages: list[Json], lasting: int) -> list[Json]:
    """Others cache the start of a prompt by themselves. Anthropic must be told where that ends."""
    if not lasting:
        return messages
    system, user, *later = messages
    start = {"type": "text", "text": user["content"][:lasting], "cache_control": {"type": "ephemeral"}}
    return [system, user | {"content": [start, {"type": "text", "text": user["content"][lasting:]}]}, *later]


def reply_from(response: Any, request: Json) -> Json:
    choice, usage = response.choices[0].model_dump(), response.model_dump().get("usage") or {}
    message, used = choice["message"], usage.get("completion_tokens") or 0
    text, limit = message.get("content") or "", max(request.get(name, 0) for name in LIMIT_NAMES)
    # On Ollama's older route, litellm always reports a normal end.
    cut_off = choice["finish_reason"] == "length" or used == limit > 0
    thought = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0
    return {
        "text": text,
        "cut_off": cut_off,
        "only_thought": cut_off
        and _only_thought(text, message.get("reasoning_content") or "", thought, used),
        "refusal": _refusal(choice),
        "tokens_in": usage.get("prompt_tokens") or 0,
        "tokens_cached": (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
        "tokens_out": used,
        # litellm gives 0 for many a model whose price it does not know.
        "cost": response._hidden_params.get("response_cost") or None,
    }


def _only_thought(text: str, thoughts: str, tokens_thought: int, tokens_used: int) -> bool:
    """Whether thinking took most of the reply. Providers show it in four ways."""
    inline, closed, answer = text.rpartition("</think>")
    is_open = "<think>" in text and not closed
    return (
        not answer.strip()
        or is_open
        or len(thoughts + inline) > len(answer)
        or 2 * tokens_thought > tokens_used
    )


def _refusal(choice: Json) -> str | None:
    message = choice["message"]
    details = (choice.get("provider_specific_fields") or {}) | (message.get("provider_specific_fields") or {})
    if words := message.get("refusal") or details.get("refusal"):
        return str(words)
    if choice["finish_reason"] != "content_filter":
        return None
    explanation = (details.get("stop_details") or {}).get("explanation")
    reason = (
        details.get("block_reason") or details.get("native_finish_reason") or "the provider's content filter"
    )
    return str(explanation or message.get("content") or reason)
