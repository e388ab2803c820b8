"""A mock clock, a server that embeds by topic, and short ways to write and read memories."""

import os
import time
from datetime import UTC, datetime
from pathlib import Path

from model_server import ModelServer

TOPICS = ("sugar", "port", "migration", "violin")


class Clock:
    def __init__(self, path):
        self._path, self._offset = path, 0
        paths = [str(Path(__file__).with_name("clock")), os.environ.get("PYTHONPATH")]
        self.env = {"CLOCK_OFFSET": str(path), "PYTHONPATH": os.pathsep.join(filter(None, paths))}
        self.advance()

    def advance(self, days=0, hours=0):
        self._offset += int((24 * days + hours) * 3600e9)
        draft = self._path.with_suffix(".new")
        draft.write_text(str(self._offset))
        draft.replace(self._path)

    def now(self):
        return datetime.fromtimestamp(time.time() + self._offset / 1e9, UTC).isoformat()


class TopicServer(ModelServer):
    """Texts of one topic have one vector. Only chat requests are scripted and recorded."""

    def _answer(self, path, request):
        if path != "/v1/embeddings":
            return super()._answer(path, request)
        topics = [next((t for t in TOPICS if t in text.lower()), None) for text in request["input"]]
        data = [
            {"object": "embedding", "index": n, "embedding": [float(t == topic) for t in (*TOPICS, None)]}
            for n, topic in enumerate(topics)
        ]
        usage = {"prompt_tokens": 1, "total_tokens": 1}
        return 200, {}, {"model": request["model"], "object": "list", "usage": usage, "data": data}


def note(client, *texts, type="note", **context):
    """The ids of new records."""
    changes = [{"op": "put", "type": type, "values": {"content": text}, **context} for text in texts]
    return [change["id"] for change in client.apply(changes)["changes"]]


def found(client, text, **options):
    return [item["id"] for item in client.search(text, **options)["items"]]


def consolidate(client, **options):
    return client.call("consolidate", **options)


def archive_of(client):
    """By id, why each archived record is so and what it gave way to."""
    marks = {item["id"]: item["archived"] for item in client.nodes(limit=1000)["items"]}
    return {id_: (mark["reason"], mark["by"]) for id_, mark in marks.items() if mark}
