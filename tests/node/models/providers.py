"""Loopback servers with the wire format and the documented rules of five providers.

Each refuses what its provider refuses, in that provider's form of error. What it answers is scripted.
"""

import json
import re
from dataclasses import dataclass

from model_server import ModelServer, Raw

KEY = "made-up-key-4f9c2e71"


@dataclass
class Fault:
    """An error, exactly as it goes over the wire."""

    status: int
    body: dict
    headers: dict | None = None


@dataclass
class Declined:
    words: str


class OnlyThinking:
    """The model thinks until its limit, and never starts to answer."""


def _schemas_in(schema):
    yield schema
    for each in (*schema.get("properties", {}).values(), *schema.get("anyOf", ())):
        yield from _schemas_in(each)
    if "items" in schema:
        yield from _schemas_in(schema["items"])


def _objects_in(schema):
    return [each for each in _schemas_in(schema) if each.get("type") == "object"]


def _text_of(content):
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


class Provider(ModelServer):
    """`broken` lists the rules that requests broke."""

    def __init__(self):
        super().__init__()
        self.broken = []
        self.url = self.url.removesuffix("/v1") + self.root

    def _answer(self, path, request):
        if fault := self.check(path, request.headers, request):
            self.broken.append(fault.body)
            self.requests.append(request)
        elif not isinstance(reply := self.next_reply(request), Fault):
            return 200, {}, self.wrapped(request, reply)
        else:
            fault = reply
        return fault.status, fault.headers or {}, fault.body


class OpenAI(Provider):
    """A model that reasons takes neither a temperature nor `max_tokens`."""

    root = "/v1"
    reasons, most = True, 128_000
    parameters = frozenset(
        {"model", "messages", "response_format", "max_tokens", "max_completion_tokens", "temperature"}
        | {"stream", "reasoning_effort", "seed"}
    )

    @staticmethod
    def fault(message, status=400, param=None, code=None, **more):
        kind = "insufficient_quota" if code == "insufficient_quota" else "invalid_request_error"
        return Fault(
            status, {"error": {"message": message, "type": kind, "param": param, "code": code}}, **more
        )

    def admits(self, path, headers):
        if path != "/v1/chat/completions":
            return self.fault(f"Invalid URL (POST {path})", 404)
        if headers["Authorization"] != f"Bearer {KEY}":
            return self.fault("Incorrect API key provided.", 401, code="invalid_api_key")
        return None

    def check(self, path, headers, request):
        if fault := self.admits(path, headers):
            return fault
        if unknown := sorted(request.keys() - self.parameters):
            return self.fault(f"Unrecognized request argument supplied: {unknown[0]}")
        if self.reasons and "max_tokens" in request:
            message = (
                "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
            )
            return self.fault(message, param="max_tokens", code="unsupported_parameter")
        if self.reasons and request.get("temperature", 1) != 1:
            message = "Unsupported value: 'temperature' supports only the default (1) with this model."
            return self.fault(message, param="temperature", code="unsupported_value")
        if (limit := request.get("max_completion_tokens", request.get("max_tokens", 0))) > self.most:
            message = f"max_tokens is too large: {limit}. This model supports at most {self.most} tokens."
            return self.fault(message, param="max_tokens", code="invalid_value")
        form = request.get("response_format") or {}
        if form.get("type") == "json_object" and "json" not in json.dumps(request["messages"]).lower():
            return self.fault("'messages' must contain the word 'json'.", param="messages")
        if (shape := form.get("json_schema")) and not (
            re.fullmatch(r"[\w-]{1,64}", shape["name"])
            and shape["schema"]["type"] == "object"
            and all(
                each["additionalProperties"] is False and each["required"] == list(each["properties"])
                for each in _objects_in(shape["schema"])
            )
        ):
            return self.fault("Invalid schema for response_format.", param="response_format")
        return None

    def wrapped(self, request, reply):
        thinks, declines = isinstance(reply, OnlyThinking), isinstance(reply, Declined)
        body = self.completion(
            request, Raw(finish_reason="length" if thinks else "stop") if thinks or declines else reply
        )
        if declines:
            body["choices"][0]["message"] |= {"content": None, "refusal": reply.words}
        if thinks:
            body["usage"]["completion_tokens_details"] = {"reasoning_tokens": 100}
        return body


class Azure(OpenAI):
    """A deployment's name says nothing of its model."""

    root = ""

    def admits(self, path, headers):
        if not re.fullmatch(r"/openai/deployments/memory/chat/completions\?api-version=[\w-]+", path):
            return self.fault(
                "The API deployment for this resource does not exist.", 404, code="DeploymentNotFound"
            )
        if headers["api-key"] != KEY:
            return self.fault("Access denied due to invalid subscription key or wrong API endpoint.", 401)
        return None


class Anthropic(Provider):
    root = ""
    parameters = frozenset(
        {"model", "messages", "system", "max_tokens", "output_format", "output_config", "tools"}
        | {"tool_choice", "thinking", "stream"}
    )

    @staticmethod
    def fault(message, status=400, kind="invalid_request_error", **more):
        return Fault(status, {"type": "error", "error": {"type": kind, "message": message}}, **more)

    def check(self, path, headers, request):
        if path != "/v1/messages":
            return self.fault("Not found", 404, "not_found_error")
        if headers["x-api-key"] != KEY:
            return self.fault("invalid x-api-key", 401, "authentication_error")
        if unknown := sorted(request.keys() - self.parameters):
            return self.fault(f"{unknown[0]}: Extra inputs are not permitted")
        if "max_tokens" not in request:
            return self.fault("max_tokens: Field required")
        if not all(_text_of(each["content"]).strip() for each in request["messages"]):
            return self.fault("messages: text content blocks must be non-empty")
        if json.dumps(request).count('"cache_control"') > 4:
            return self.fault("A maximum of 4 blocks with cache_control may be provided.")
        if form := request.get("output_format") or request.get("output_config", {}).get("format"):
            unions = sum("anyOf" in each for each in _schemas_in(form["schema"]))
            if unions > 16 or any(each["additionalProperties"] for each in _objects_in(form["schema"])):
                return self.fault("output_format.schema: the schema is not supported")
        return None

    def wrapped(self, request, reply):
        if isinstance(reply, Declined):
            content, stop = [{"type": "text", "text": reply.words}], "refusal"
        elif isinstance(reply, OnlyThinking):
            content, stop = [{"type": "thinking", "thinking": "Hm. " * 100, "signature": "s"}], "max_tokens"
        elif reply.finish_reason == "length":
            content, stop = [{"type": "text", "text": reply.content}], "max_tokens"
        elif tools := request.get("tools"):
            call = {
                "type": "tool_use",
                "id": "t",
                "name": tools[0]["name"],
                "input": json.loads(reply.content),
            }
            content, stop = [call], "tool_use"
        else:
            content, stop = [{"type": "text", "text": reply.content}], "end_turn"
        usage = {"input_tokens": 200, "cache_read_input_tokens": 800, "output_tokens": 100}
        message = {"id": "m", "type": "message", "role": "assistant", "model": request["model"]}
        return message | {"content": content, "stop_reason": stop, "usage": usage}


class Gemini(Provider):
    """Gemini 3 loops below the default temperature."""

    root = "/v1beta"

    @staticmethod
    def fault(message, status=400, name="INVALID_ARGUMENT", details=()):
        return Fault(
            status, {"error": {"code": status, "message": message, "status": name, "details": details}}
        )

    def check(self, path, headers, request):
        if not re.match(r"/v1beta/models/[\w.-]+:generateContent", path):
            return self.fault("Not found.", 404, "NOT_FOUND")
        if KEY not in (headers["x-goog-api-key"], path.partition("key=")[2]):
            return self.fault(
                "API key not valid. Please pass a valid API key.", details=[{"reason": "API_KEY_INVALID"}]
            )
        options = request.get("generationConfig", {})
        if options.get("temperature", 1) < 1:
            return self.fault("This stands for an endless reply.")
        if any("additionalProperties" in each for each in _schemas_in(options.get("response_schema", {}))):
            return self.fault("Unknown name \"additionalProperties\" at 'generation_config.response_schema'")
        return None

    def wrapped(self, request, reply):
        usage = {"promptTokenCount": 1000, "candidatesTokenCount": 100, "totalTokenCount": 1100}
        if isinstance(reply, Declined):
            feedback = {"blockReason": "PROHIBITED_CONTENT", "blockReasonMessage": reply.words}
            return {"promptFeedback": feedback, "usageMetadata": usage}
        if isinstance(reply, OnlyThinking):
            usage = {"promptTokenCount": 1000, "thoughtsTokenCount": 100, "totalTokenCount": 1100}
            return {
                "candidates": [{"content": {"role": "model"}, "finishReason": "MAX_TOKENS"}],
                "usageMetadata": usage,
            }
        content = {"role": "model", "parts": [{"text": reply.content}]}
        stop = "MAX_TOKENS" if reply.finish_reason == "length" else "STOP"
        return {"candidates": [{"content": content, "finishReason": stop}], "usageMetadata": usage}


class Ollama(Provider):
    """Ollama cuts a prompt that exceeds `num_ctx` without a word, and a model thinks unless told not to."""

    root = ""
    trained_context = 40_960

    @staticmethod
    def fault(message, status=400):
        return Fault(status, {"error": message})

    def _answer(self, path, request):
        if path == "/api/show":
            return 200, {}, {"template": "", "model_info": {"qwen3.context_length": self.trained_context}}
        return super()._answer(path, request)

    def check(self, path, headers, request):
        if path not in ("/api/chat", "/api/generate"):
            return self.fault("404 page not found", 404)
        context = min(request["options"].get("num_ctx", 4096), self.trained_context)
        if len(json.dumps(request.get("messages") or request["prompt"])) // 3 > context:
            if request.get("truncate", True):
                return self.fault("This stands for a prompt that was cut.", 418)
            return self.fault("the input length exceeds the context length")
        if request["options"].get("temperature", 1) == 0:
            return self.fault("This stands for an endless reply.", 418)
        return None

    def wrapped(self, request, reply):
        thinking = {"thinking": "Hm. " * 100} if isinstance(reply, OnlyThinking) else {}
        reply = Raw(finish_reason="length") if thinking else reply
        said = (
            {"response": reply.content, **thinking}
            if "prompt" in request
            else {"message": {"role": "assistant", "content": reply.content, **thinking}}
        )
        used = request["options"]["num_predict"] if reply.finish_reason == "length" else 100
        counts = {"prompt_eval_count": 1000, "eval_count": used}
        return {"model": request["model"], "done": True, "done_reason": reply.finish_reason, **counts, **said}
