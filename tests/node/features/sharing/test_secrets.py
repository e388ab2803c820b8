"""A link that arrives as data gives its readers no authority."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nodes import Node

from xm.captp import Identity
from xm.errors import Denied, NotFound, XmError
from xm.node.core.capabilities.links import SECRET_BYTES, SECRET_PATTERN, Address, Link, sign_token
from xm.node.core.keyring import Keyring, Scrubber

TOKEN = sign_token(Identity.generate(), "ab" * 10, bytes(range(SECRET_BYTES)), None)
LINK = Link(Address("127.0.0.1", 8555), TOKEN)
EVERYTHING = "SELECT * { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } }"

PIECES = st.sampled_from(
    [
        *(LINK.sturdyref(), LINK.standard_locator(), TOKEN.text, TOKEN.text[:50], TOKEN.text[:170]),
        *("ocapn://", "OCAPN://tcp-tls/", "/s/", "xm1_", "?", "&a=", "/", "[::1]", ":99999", "%", "x", "-"),
        *('"', "\\", "\n", " ", "é", ".xm-tls"),
    ]
)
TEXTS = st.lists(PIECES | st.text(max_size=3), max_size=8).map("".join)


def secret_of(link):
    """The characters of the token that spell its secret."""
    return re.search(r"xm1_[\w-]+", link)[0][60:84]


def scrubber():
    return Scrubber(Keyring(None, b"key"))


@pytest.fixture
def link(node, owner):
    owner.create("note", {"name": "treasure"})
    return node.share(permissions=["read"])


@pytest.fixture
def keeper(node, peer):
    """A space on the second node."""
    return Node(peer.home, f"keeps-{node.space}")


def test_no_route_stores_or_shows_a_token(link, keeper):
    token, replies = link.rpartition("/")[2], []
    escaped = json.dumps({"type": "note", "properties": {"text": link}}).replace("xm1_", "\\u0078m1_")
    schema = {"objects": {"Doc": {"description": link, "fields": {"name": {"type": "str"}}}}}
    with keeper.client(session=token, on_notice=replies.append) as client:
        client.create("note", {"name": "a", "text": f"see ({link}), or\n{token}.", "deep": [{link: [link]}]})
        client.create("note", {"name": link, token: "x"}, source=f"from {link}", idempotency_key=token)
        client.create(token, {"name": "b"})
        client.link("a", link, token)
        client.call("import", text=escaped)
        client.call("schema.apply", text=json.dumps(schema).replace("xm1_", "\\u0078m1_"))
        author = client.call("cap.attenuate", permissions=["propose"])["id"]
        with keeper.client(cap=author) as proposer:
            proposer.create("note", {"text": link})
        reader = client.call("cap.attenuate", permissions=["read", "query", "history", "admin"])["id"]
    with keeper.client(cap=reader) as client:
        replies += [client.nodes(), client.links(), client.history("a"), client.search("see")]
        replies += [client.sparql(EVERYTHING), client.call("schema.show"), client.call("proposal.list")]
        probe = f"ASK {{ ?s ?p ?o FILTER(CONTAINS(CONCAT(STR(?p), STR(?o)), '{secret_of(link)[:8]}')) }}"
        assert client.sparql(probe)["boolean"] is False
    assert "ref=" in json.dumps(replies)
    assert secret_of(link) not in json.dumps(replies)
    assert {path.name.partition("-")[0] for path in keeper.files_holding(secret_of(link))} == {"node.sqlite"}


def test_no_error_log_or_audit_entry_repeats_a_token(node, owner, link):
    token, errors = link.rpartition("/")[2], []
    id_ = owner.call("cap.attenuate", permissions=["read", "query", "create"], types=["note"])["id"]
    calls = [
        (token, {}),
        ("node.get", {"ref": link}),
        ("node.get", {"ref": "treasure", token: 1}),
        ("node.create", {"type": token, "properties": {}}),
        ("node.create", {"type": "note", "properties": {}, "at": token}),
        ("query.sparql", {"query": f"SELECT {token}"}),
        ("import", {"text": f'{{"{token}": 1, "{token}": 2}}'}),
        ("import", {"text": token}),
        ("schema.validate", {"text": f"objects: {token}"}),
        ("cap.attenuate", {"permissions": [token]}),
        ("cap.export", {"ref": link}),
    ]
    for options in ({"cap": id_}, {"cap": id_, "space": token}, {"cap": token}):
        with node.client(**options) as client:
            for name, arguments in calls:
                with pytest.raises(XmError) as failure:
                    client.call(name, **arguments)
                errors.append(failure.value.to_json())
    told = json.dumps([errors, owner.call("audit", capability=id_), owner.call("cap.inspect", ref=link)])
    assert secret_of(link)[:8] not in told
    assert node.files_holding(secret_of(link)) == []


def test_the_owner_uses_a_stored_link_and_its_readers_cannot(node, peer, link, keeper):
    with keeper.client() as client:
        locator = client.create("note", {"name": "n", "references": link})["properties"]["references"]
        assert client.nodes(filters={"references": link})["total"] == 1
        assert client.call("cap.export", ref=locator)["link"] == link
    assert node.status["node_id"] in locator
    with peer.client(remote=locator) as client:
        assert client.get("treasure")
    with node.client(remote=keeper.share(permissions=["read", "admin", "peers"])) as reader:
        assert reader.get("n")["properties"]["references"] == locator
        for operation in ("cap.export", "cap.inspect", "cap.revoke"):
            with pytest.raises(NotFound):
                reader.call(operation, ref=locator)
    with node.client(remote=locator) as client, pytest.raises(NotFound, match="keyring"):
        client.nodes()


def test_a_write_that_is_not_made_keeps_no_link(link, keeper):
    with keeper.client() as client:
        client.create("note", {"text": link}, dry_run=True)
        with pytest.raises(NotFound):
            client.update("absent", {"text": link})
    assert keeper.files_holding(secret_of(link)) == []


def test_both_spellings_of_a_link_parse_and_no_repr_shows_the_secret():
    for link in (LINK, Link(Address("::1", 1), TOKEN)):
        assert Link.parse(link.sturdyref()) == Link.parse(link.standard_locator()) == link
    assert secret_of(TOKEN.text) not in repr(LINK) and repr(TOKEN.secret) not in repr(LINK)


def test_a_change_to_any_character_of_a_token_is_denied():
    text = LINK.sturdyref()
    for place in range(text.index("xm1_"), len(text)):
        with pytest.raises(Denied):
            Link.parse(text[:place] + ("B" if text[place] == "A" else "A") + text[place + 1 :])


@settings(max_examples=500, deadline=None)
@given(TEXTS)
def test_the_parser_gives_the_signed_token_or_an_error_without_it(text):
    try:
        assert Link.parse(text).token == TOKEN
    except XmError as error:
        assert secret_of(TOKEN.text) not in error.message


@settings(max_examples=1000, deadline=None)
@given(TEXTS, st.sampled_from([LINK.sturdyref(), LINK.standard_locator(), TOKEN.text]), TEXTS)
def test_the_scrubber_finds_a_secret_among_any_text(before, secret, after):
    text = before + secret + after
    assert secret_of(TOKEN.text) not in json.dumps(scrubber()({text: [text]}))


@given(st.text().filter(lambda text: "ocapn" not in text.lower() and "xm1_" not in text))
def test_the_scrubber_leaves_other_text_alone(text):
    assert scrubber()([f"{text}/s/{text}"]) == [f"{text}/s/{text}"]


@pytest.mark.parametrize("start", ["", "ocapn://", "ocapn://a/s/", "ocapn://a/s/b?", "xm1_"])
@pytest.mark.parametrize("unit", ["ocapn://", "xm1_", "a", "-", "/s/", "?", "ocapn://" + "a" * 299 + "/"])
def test_the_scrubber_gets_through_a_megabyte_of_near_misses(start, unit):
    """Quadratic matching would take hours."""
    text = f"{start}{unit * (2**20 // len(unit))} {TOKEN.text}"
    assert SECRET_PATTERN.sub("", text).endswith(" ")
