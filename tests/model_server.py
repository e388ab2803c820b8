"""An OpenAI-compatible server on loopback that says what a test tells it to."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Raw:
    """A reply that is not simply well-formed JSON content."""

    content: str = ""
    status: int = 200
    finish_reason: str = "stop"
    headers: dict = field(default_factory=dict)


class Held:
    """A reply that is kept back until the test releases it."""

    def __init__(self, reply):
        self._reply = reply
        self.asked, self._released = threading.Event(), threading.Event()

    def __call__(self, request):
        self.asked.set()
        self._released.wait(60)
        return self._reply

    def release(self):
        self._released.set()


class Request(dict):
    @property
    def stage(self):
        return self["response_format"]["json_schema"]["name"]

    @property
    def payload(self):
        return json.loads(self["messages"][1]["content"])


class ModelServer:
    """Each reply is JSON data, text, a `Raw`, or a function from the request to one of those.

    `script` is used up in order, and its last reply is repeated.
    """

    def __init__(self):
        self.requests = []
        self.script = [Raw("no reply was scripted", status=401)]
        owner = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                request = Request(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                request.headers = self.headers
                status, headers, body = owner._answer(self.path, request)
                data = json.dumps(body).encode()
                self.send_response(status)
                for name, value in {
                    "Content-Type": "application/json",
                    "Content-Length": len(data),
                    **headers,
                }.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *arguments: None  # a client that gave up
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def will_say(self, *replies):
        self.requests.clear()
        self.script = list(replies)

    def _answer(self, path, request):
        if (reply := self.next_reply(request)).status != 200:
            return reply.status, reply.headers, {"error": {"message": reply.content}}
        return 200, {}, self.completion(request, reply)

    def next_reply(self, request):
        self.requests.append(request)
        reply = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, dict | list | None):
            reply = json.dumps(reply)
        return Raw(reply) if isinstance(reply, str) else reply

    def completion(self, request, reply):
        message = {"role": "assistant", "content": reply.content}
        return {
            "id": "scripted",
            "object": "chat.completion",
            "created": 0,
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": reply.finish_reason}],
            "usage": {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100},
        }

    def close(self):
        self._server.shutdown()
        self._server.server_close()
