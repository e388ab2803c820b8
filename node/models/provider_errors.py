"""Why a call to a provider failed, and what to do about it, in place of litellm's own text."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

_WORDS_SHOWN = 300
_SECRET_NAME = re.compile("key|token|secret|password|credential|auth", re.IGNORECASE)

# What failed, and the advice for the owner. The braces take the names of the settings in use.
_KINDS = {
    "timeout": ("the model did not answer in time", "raise the setting model_timeout, or use a faster model"),
    "unreachable": ("the model's server could not be reached", "check that it runs, and the setting {base}"),
    "busy": ("the provider is overloaded or limits the rate", "try again later"),
    "broken": ("the provider had an error of its own", "try again later, or look at the server's log"),
    "quota": ("the account's quota or credit is used up", "see its billing and limits, or use another model"),
    "key": ("the provider has no API key that it accepts", "check the setting {key}"),
    "model": (
        "the provider does not have this model",
        "check the settings {model} and {base}; a name starts with its provider, as in openai/NAME",
    ),
    "too_long": (
        "the prompt does not fit the model's context",
        "use a model with a context of 16,000 tokens or more, or give the server that much",
    ),
    "declined": ("the provider's content filter blocked the request", "reword it, or use another model"),
    "option": ("the provider refused an option", "change the setting model_options"),
    "form": ("the provider refused the form of the reply", "check the setting model_options"),
    "limit_name": ("the provider takes no limit on a reply's length", "use another model"),
    "limit_size": (
        "the provider refused the limit on a reply's length",
        "lower the setting max_output_tokens",
    ),
    "rejected": ("the provider refused the request", "check the settings {model} and {base}"),
}
_SETTINGS = {
    "complete": {"model": "model", "base": "api_base", "key": "api_key"},
    "embed": {"model": "embedder", "base": "embedder_api_base", "key": "embedder_api_key"},
    "rerank": {"model": "reranker", "base": "reranker_api_base", "key": "reranker_api_key"},
}

# Providers answer all of these with status 400, and tell them apart only in words. The first that fits holds.
_LIMIT = r"max_?(completion_?|output_?)?tokens|in the completion"
_BAD_REQUESTS = {
    "key": r"api_key_invalid",
    "declined": r"content_filter|content_policy|content management policy",
    "limit_size": rf"(?=.*({_LIMIT})).*(too large|at most|maximum|exceed|less than|range| > )",
    "too_long": r"context.(length|window|size)|prompt is too long|exceeds the maximum number of tokens",
    "limit_name": _LIMIT,
    "form": r"response_?(format|schema|mime)|json.(schema|object|mode)|output_(format|config)|grammar"
    r"|structured output|tool_choice|invalid format",
}
_NO_CREDIT = r"insufficient_quota|billing_hard_limit|credit balance is too low|quotaid\W+\w*perday"
_DELAY = re.compile(r'"retryDelay"\s*:\s*"(\d+(?:\.\d+)?)s"')


def failure(kind: str, call: str = "complete", words: str = "") -> dict[str, Any]:
    """`summary` is for anyone. `message` is for the owner, since it has the provider's words."""
    summary, advice = _KINDS[kind]
    said = f" ({words})" if words else ""
    return {
        "failure": kind,
        "summary": summary,
        "message": f"{summary}{said}; {advice.format(**_SETTINGS[call])}",
    }


def explain(error: Exception, call: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The failure, and how many seconds the provider asks to wait."""
    causes = list(_causes(error))
    # litellm's own status and response are often made up. The provider's stand at the end of the chain.
    responses = [each.response for each in causes if type(each).__name__ == "HTTPStatusError"]  # type: ignore[attr-defined]
    if responses:
        body, words = responses[-1].text, _words_of(responses[-1])
        kind = _kind_of_answer(responses[-1].status_code, body.lower(), arguments.get("options", {}))
        wait = {"retry_after": _delay(responses[-1].headers, body)}
    else:
        kind, words, wait = *_without_answer(causes), {}
    for secret in sorted(
        {*_secrets(os.environ), *_secrets(arguments), arguments.get("api_base") or ""}, key=len
    )[::-1]:
        # Providers echo keys, and addresses may hold passwords.
        words = words.replace(secret, "…") if len(secret) > 5 else words
    return failure(kind, call, " ".join(words.split())[:_WORDS_SHOWN].rstrip(".")) | wait


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set[int]()
    while error and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _kind_of_answer(status: int, body: str, options: Mapping[str, Any]) -> str:
    if status == 402 or re.search(_NO_CREDIT, body):
        return "quota"
    if status in (400, 422):
        if any(re.search(rf"\b{re.escape(name.lower())}\b", body) for name in options):
            return "option"
        fitting = (
            kind for kind, words in _BAD_REQUESTS.items() if re.match(rf"(?s).*?(?:{words})", body[:2_000])
        )
        return next(fitting, "rejected")
    if status in (429, 503, 529):
        return "busy"
    kinds = {401: "key", 403: "key", 404: "model", 408: "timeout", 413: "too_long"}
    return kinds.get(status, "broken" if status >= 500 else "rejected")


def _without_answer(causes: list[BaseException]) -> tuple[str, str]:
    """The kind and the words of a failure that is not a provider's refusal."""
    names, text = " ".join(type(each).__name__ for each in causes), str(causes[0])
    if "Timeout" in names:
        return "timeout", ""
    if "LLM Provider NOT provided" in text:
        return "model", ""
    if "Authentication" in names or re.search(
        r"(?i)missing.{0,30}(api.?key|credentials)|api_key client option", text
    ):
        return "key", "none is set"
    if re.search("ConnectError|ReadError|WriteError|Protocol|Disconnected|Proxy|SSL", names):
        cause = causes[-1]
        return "unreachable", os.strerror(cause.errno) if isinstance(
            cause, ConnectionError
        ) and cause.errno else str(cause)
    kind = "option" if "UnsupportedParams" in names else "rejected"
    return kind, re.sub(r"^(litellm\.\w+: |\w+(Error|Exception)(: | - | ))+", "", text.partition("\n")[0])


def _words_of(response: Any) -> str:
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        body = response.json()
        error = (body[0] if isinstance(body, list) else body).get("error", body)
        return error if isinstance(error, str) else str(error.get("message") or error["detail"])
    return f"status {response.status_code}"


def _delay(headers: Mapping[str, str], body: str) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    return float(found[1]) if (found := _DELAY.search(body)) else 0.0


def _secrets(values: Mapping[str, Any]) -> Iterator[str]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _secrets(value)
        elif isinstance(value, str) and _SECRET_NAME.search(name):
            yield from (value, value.removeprefix("Bearer "))
