import jsonschema
import pytest

from xm.node.daemon.table import OPERATIONS

ADA = {"type": "Person", "properties": {"name": "Ada"}}


def test_the_document_and_the_routes_hold_every_operation_but_the_owners(api, token):
    client = api(token("admin", all_spaces=True))
    paths = api().get("/openapi.json").json()["paths"]
    for name, operation in OPERATIONS.items():
        offered = operation.reach != "owner"
        assert (f"/v1/{name}" in paths) == offered
        assert client.post(f"/v1/{name}", json={"no such key": 1}).status_code in (
            (400, 403) if offered else (404,)
        )


@pytest.mark.parametrize(
    "permissions", [("read", "query", "write", "history", "admin"), ("write",), ("propose",)]
)
def test_requests_and_results_fit_the_document(api, token, owner, permissions):
    client = api(token(*permissions))
    document = client.get("/openapi.json").json()
    for name in ("Bo", "Cy"):
        owner.create("Person", {"name": name})
    ends = {"type": "knows", "roles": {"source": "Bo", "target": "Cy"}}
    called, answered = set(), set()

    def check(data, described):
        schema = described["content"]["application/json"]["schema"] | {"components": document["components"]}
        jsonschema.Draft202012Validator(schema).validate(data)

    def call(name, /, **arguments):
        described = document["paths"][f"/v1/{name}"]["post"]
        check(arguments, described["requestBody"])
        response = client.post(f"/v1/{name}", json=arguments)
        called.add(name)
        if response.is_success:
            answered.add(name)
        failures = document["components"]["responses"]
        check(response.json(), failures.get(str(response.status_code), described["responses"]["200"]))
        return response.json().get("result", {"id": "none"})

    call("node.create", **ADA)
    call("node.update", ref="Bo", properties={"city": "Oslo"})
    call("link.create", **ends)
    for name in ("node.get", "node.history", "link.list", "query.graph"):
        call(name, ref="Bo")
    call("query.backlinks", ref="Cy")
    call("query.path", source="Bo", target="Cy")
    call("query.nodes", filters=[["name", "Bo"]])
    call("query.sparql", query="SELECT * { ?s ?p ?o }")
    call("query.sparql", query="ASK {}")
    call("search", text="Oslo")
    for name in ("feed", "session.list", "proposal.list", "instruction.list", "schema.history"):
        call(name)
    call("context", text="Oslo")
    call("ask", question="Who is in Oslo?")
    call("job.status", id=call("write", text="Bo moved.", wait=False)["id"])
    call("link.delete", **ends)
    call("apply", changes=[{"op": "put", "ref": "Cy", "values": {"age": 3}}, {"op": "link", **ends}])
    call("undo")
    call("node.delete", ref="Cy")
    child = call("cap.attenuate")["id"]
    call("cap.export", ref=child, format="token")
    call("cap.budget", ref=child, tokens=0)
    call("cap.revoke", ref=child)
    for name in ("job.list", "space.list", "cap.list", "audit"):
        call(name)
    assert answered >= (called if "read" in permissions else {"node.create", "apply"})


def test_errors_have_their_statuses(api, token, owner):
    client = api(token("read", "create"))
    owner.create(**ADA)
    owner.create("Cat", {"name": "Ada"})
    cases = [
        ("node.get", b"{", 400, "invalid"),
        ("node.get", b"[]", 400, "invalid"),
        ("node.get", b'{"ref": "\xe9"}', 400, "invalid"),
        ("node.get", b'{"ref": NaN}', 400, "invalid"),
        ("node.delete", b'{"ref": "Ada"}', 403, "denied"),
        ("node.get?space=other", b'{"ref": "Ada"}', 403, "denied"),
        ("node.get", b'\xef\xbb\xbf{"ref": "Bo"}', 404, "not_found"),
        ("nothing", b"", 404, "not_found"),
        ("node.get", b'{"ref": "Ada"}', 409, "conflict"),
        ("node.get", b"[" * 100_000, 422, "limit"),
    ]
    for path, body, status, code in cases:
        response = client.post(f"/v1/{path}", content=body)
        assert (response.status_code, response.json()["error"]["code"]) == (status, code), body[:30]
    wrong = client.get("/v1/node.get")
    assert (wrong.status_code, wrong.headers["allow"]) == (405, "POST")


def test_past_its_rate_a_caller_is_told_when_to_come_back(api, token):
    client = api(token("read", rate="1/day"))
    assert client.post("/v1/space.list").status_code == 200
    refused = client.post("/v1/space.list")
    assert refused.status_code == 429
    assert int(refused.headers["retry-after"]) > 0


def test_the_space_and_the_session_are_parameters(api, token, owner, node):
    client = api(token("create", all_spaces=True))
    client.post("/v1/node.create", params={"space": node.space, "session": "run 1"}, json=ADA)
    assert owner.get("Ada")["session"] == "run 1"


def test_mcp_is_served_under_the_bearers_capability(api, token, owner):
    owner.create(**ADA)
    headers = {"accept": "application/json, text/event-stream"}
    params = {"name": "get", "arguments": {"ref": "Ada"}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}

    reply = api(token("read")).post("/mcp", json=request, headers=headers).json()
    assert reply["result"]["structuredContent"]["properties"] == {"name": "Ada"}
    assert "Person" not in api(token("create")).post("/mcp", json=request, headers=headers).text
    assert api().post("/mcp", json=request, headers=headers).status_code == 401


def test_a_search_takes_filters_and_the_askers_time_zone(owner, token, api):
    for team in ("red", "blue"):
        owner.create("note", {"team": team}, at="2025-03-05T18:00-08:00")
    http, question = api(token("read")), {"text": "5 March 2025", "filters": {"team": "red"}}
    for zone, total in (("America/Los_Angeles", 1), ("-08:00", 1), ("+01:00", 0)):
        assert http.post(f"/v1/search?timezone={zone}", json=question).json()["result"]["total"] == total
    for zone in ("../../etc/passwd", "Mars/Olympus", ""):
        assert "no time zone" in http.post(f"/v1/search?timezone={zone}", json=question).text
