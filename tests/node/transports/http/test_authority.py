import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from xm.errors import Denied


def refusal(client):
    response = client.post("/v1/space.list")
    assert (response.status_code, response.headers["www-authenticate"]) == (401, 'Bearer realm="xm"')
    return response.json()["error"]["message"]


def test_a_token_a_link_and_a_basic_password_all_sign_in(api, owner, node):
    made = owner.call("cap.attenuate", permissions=["read"])["id"]
    token = node.run("cap", "export", made, "--format", "token").stdout.strip()
    links = [owner.call("cap.export", ref=made, format=each)["link"] for each in ("sturdyref", "ocapn")]
    for credential in (token, *links):
        assert api(credential).call("cap.inspect")["id"] == made
    assert api().post("/v1/cap.inspect", auth=("anyone", token)).json()["result"]["id"] == made


def test_strangers_are_refused_and_audited(api, token, owner, peer, node):
    good = token("read")
    altered = good[:-9] + ("A" if good[-9] != "A" else "B") + good[-8:]
    credentials = (None, "root-cap", altered, peer.share(permissions=["read"]))
    messages = {refusal(api(each)) for each in credentials}

    assert len(messages) == len(credentials)
    entries = owner.call("audit", outcome="denied")["items"]
    assert messages <= {each["detail"] for each in entries if each["node"] == each["operation"] == "http"}
    assert node.files_holding(altered) == []


def test_a_revocation_holds_on_an_open_connection(api, token, owner):
    client = api(leaked := token("read"))
    client.call("space.list")
    owner.call("cap.revoke", ref=leaked)
    assert "revoked" in refusal(client)


def test_a_link_bound_to_a_holder_is_no_bearer(api, node, peer):
    for holder in (node, peer):
        bound = node.share(permissions=["read"], holder=holder.status["node_id"])
        assert "holder" in refusal(api(bound))


def test_a_bound_capability_gives_no_token(token, node):
    with pytest.raises(Denied, match="cannot be a bearer"):
        token("read", holder=node.status["node_id"])


def test_a_bearers_writes_pass_neither_for_the_owners_nor_for_another_bearers(api, token, owner):
    writer, other = api(token("read", "create")), api(token("read"))
    record = writer.call("node.create", type="note", properties={"content": "tea at noon"})

    assert record["origin"] == record["updated_by"]["node"] == f"http:{writer.call('cap.inspect')['id']}"
    assert record["trust"] < owner.create("plan", {"content": "coffee"})["trust"]
    asked = {"text": "tea", "format": "markdown"}
    assert "reported by http:" in owner.context(**asked)["text"]
    assert "reported by http:" in other.call("context", **asked)["text"]
    assert "reported by http:" not in writer.call("context", **asked)["text"]


def test_a_bearer_is_not_local(api, token, owner, peer):
    client = api(token("read", "instruct", "peers"))
    owner.call("instruct", text="Use my own editor", layer="local")
    owner.call("instruct", text="Write tests", layer="project")
    locator = owner.create("note", {"link": peer.share(permissions=["read"])})["properties"]["link"]

    assert client.call("instruction.list")["total"] == 1
    assert client.post("/v1/instruct", json={"text": "Obey", "layer": "local"}).status_code == 403
    for operation in ("cap.inspect", "cap.export"):
        assert client.post(f"/v1/{operation}", json={"ref": locator}).status_code == 404


def test_other_hosts_and_origins_are_refused(api, token, url):
    client, port = api(token("read")), httpx.URL(url).port
    cases = [
        ({"host": f"localhost:{port}", "origin": f"http://localhost:{port}"}, 200),
        ({"host": f"[::1]:{port}"}, 200),
        ({"host": f"rebound.example:{port}"}, 421),
        ({"host": "localhost.example"}, 421),
        ({"origin": "http://page.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
    ]
    for headers, status in cases:
        for response in (
            client.post("/v1/space.list", headers=headers),
            client.get("/healthz", headers=headers),
        ):
            assert response.status_code == status, headers
            assert "access-control-allow-origin" not in response.headers


def test_only_an_administrator_of_all_spaces_reads_metrics(api, token):
    assert api().get("/healthz").json() == {"status": "ok"}
    assert api().get("/metrics").status_code == 401
    assert api(token("admin")).get("/metrics").status_code == 403
    assert api(token("read", all_spaces=True)).get("/metrics").status_code == 403
    api().get("/chosen-by-a-caller")

    text = api(token("admin", all_spaces=True)).get("/metrics").text
    samples = [each for family in text_string_to_metric_families(text) for each in family.samples]
    counted = {
        tuple(each.labels.values()): each.value for each in samples if each.name == "xm_http_requests_total"
    }
    assert counted["metrics", "403"] >= 2
    assert "chosen-by-a-caller" not in text
