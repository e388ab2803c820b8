"""A model on loopback that follows a script, in the four protocols that the clients speak."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4


@dataclass
class Call:
    """A call of the offered tool whose name ends so. `arguments` are text for a tool that takes no JSON."""

    tool: str
    arguments: dict | str


class Request(dict):
    @property
    def text(self):
        return json.dumps(self, ensure_ascii=False)

    @property
    def tools(self):
        """By name. Codex groups them in namespaces, and Gemini CLI in lists of declarations."""
        found = {}
        for each in self.get("tools") or ():
            for tool in each.get("tools") or each.get("functionDeclarations") or [each.get("function", each)]:
                found[tool.get("name", "")] = tool | ({"namespace": each["name"]} if "tools" in each else {})
        return found

    def tool(self, ending):
        (found,) = [tool for name, tool in self.tools.items() if f"_{name}".endswith(f"_{ending}")]
        return found


def _anthropic(step, tool, id_):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{id_}", "type": "message", "role": "assistant", "model": "scripted"}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}
    if tool:
        block = {"type": "tool_use", "id": f"toolu_{id_}", "name": tool["name"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    return [
        {"type": "message_start", "message": message | {"content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if tool else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def _responses(step, tool, id_):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step}]}
    if tool:
        item = {"call_id": f"call_{id_}", "name": tool["name"], "namespace": tool.get("namespace")}
        if isinstance(step.arguments, str):
            item |= {"type": "custom_tool_call", "input": step.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(step.arguments)}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return [
        {"type": "response.created", "response": {"id": f"resp_{id_}"}},
        {"type": "response.output_item.done", "item": item | {"id": f"item_{id_}"}},
        {"type": "response.completed", "response": {"id": f"resp_{id_}", "usage": usage}},
    ]


def _chat(step, tool, id_):
    delta = {"content": step}
    if tool:
        function = {"name": tool["name"], "arguments": json.dumps(step.arguments)}
        delta = {"tool_calls": [{"index": 0, "id": f"call_{id_}", "type": "function", "function": function}]}
    return [
        {"id": id_, "choices": [{"index": 0, "delta": {"role": "assistant"} | delta}]},
        {
            "id": id_,
            "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if tool else "stop"}],
        },
    ]


def _gemini(step, tool, id_):
    part = {"functionCall": {"name": tool["name"], "args": step.arguments}} if tool else {"text": step}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


_PROTOCOLS = {
    "/messages": _anthropic,
    "/responses": _responses,
    "/chat/completions": _chat,
    ":streamGenerateContent": _gemini,
}


class ScriptedModel(ThreadingHTTPServer):
    """Each of the agent's requests takes the next step of `script`: a text, or a `Call`.

    A request that offers no tools is the client's own, such as for a title, and takes none.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests = [], []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def events(self, protocol, request):
        step = "Noted."
        if request.tools:
            self.requests.append(request)
            step = self.script.pop(0) if self.script else step
        try:
            tool = request.tool(step.tool) if isinstance(step, Call) else None
        except ValueError:
            step, tool = f"No tool {step.tool} was offered.", None  # an error would only be retried
        return protocol(step, tool, uuid4().hex)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, path = self.rfile.read(int(self.headers["Content-Length"])), self.path.partition("?")[0]
        protocol = next((each for ending, each in _PROTOCOLS.items() if path.endswith(ending)), None)
        if protocol is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in self.server.events(protocol, Request(json.loads(body))):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *arguments):
        pass
