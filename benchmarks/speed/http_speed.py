"""What HTTP costs beside the local socket."""

import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

from harness import medians, new_node, report, sentences

QUERY = "SELECT ?content { ?s xm:name 'wanted'; xm:content ?content }"


def main() -> None:
    with new_node() as node:
        local, texts = node.client, sentences()
        local.create("note", {"name": "wanted", "content": next(texts)})
        before = node.megabytes()
        url = local.call("daemon.listen", http="0")["http"]
        report("Memory that `--http` adds", f"{node.megabytes() - before:.0f} MB")
        made = local.call("cap.attenuate", permissions=["read", "query", "create"])
        token = local.call("cap.export", ref=made["id"], format="token")["token"]
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/sparql-query"}
        connection = HTTPConnection(urlsplit(url).netloc)

        def post(path: str, body: str) -> object:
            connection.request("POST", path, body.encode(), headers)
            response = connection.getresponse()
            assert response.status == 200
            return json.load(response)

        note = {"type": "note", "properties": {"content": next(texts)}}
        pairs = {
            "Get by name": (lambda: post("/v1/node.get", '{"ref": "wanted"}'), lambda: local.get("wanted")),
            "SPARQL point query": (lambda: post("/sparql", QUERY), lambda: local.sparql(QUERY)),
            "Durable create": (
                lambda: post("/v1/node.create", json.dumps(note)),
                lambda: local.create(**note),
            ),
        }
        for name, works in pairs.items():
            over_http, over_socket = medians(1000, *works)
            report(name, f"{over_http:.2f} ms over HTTP, {over_socket:.2f} ms over the local socket")


if __name__ == "__main__":
    main()
