import pytest

MEETING = """
objects:
  Person: {fields: {name: {type: str, required: true}}, primary_key: [name]}
relations:
  Introduction:
    objects:
      host: {type: Person, on_delete: cascade}
      guest: {type: Person, on_delete: cascade}
      by: {type: Person, on_delete: cascade}
"""


@pytest.fixture
def chain(owner):
    for name in "abcd":
        owner.create("step", {"name": name})
    for source, target in ("ab", "cb", "cd"):
        owner.link(source, target, "next")


def test_a_neighbourhood_grows_with_its_depth_and_stops_at_its_limit(owner, chain):
    def drawn(**options):
        found = owner.call("query.graph", ref="b", **options)
        return "".join(each["label"] for each in found["items"]), len(found["links"]), found["truncated"]

    assert drawn() == ("bac", 2, False)
    assert drawn(depth=2) == ("bacd", 3, False)
    assert drawn(depth=2, limit=2) == ("ba", 1, True)


def test_types_come_with_their_fields_and_links(node, owner, chain):
    owner.call("schema.apply", text=MEETING)
    found = node.json("query", "types")
    assert found["items"] == [
        {"type": "Person", "records": 0, "declared": True, "fields": ["name"]},
        {"type": "step", "records": 4, "declared": False, "fields": ["name"]},
    ]
    assert [(link["type"], *link["roles"].values()) for link in found["links"]] == [
        ("Introduction", "Person", "Person", "Person"),
        ("next", "step", "step"),
    ]


def test_a_drawing_keeps_stored_text_inside_its_quotes(node, owner):
    owner.call("schema.apply", text=MEETING)
    odd = 'x"]; <b>\\N &lt;'
    for name in ("Ada", "Bo", odd):
        owner.create("Person", {"name": name})
    owner.call("link.create", type="Introduction", roles={"host": "Ada", "guest": "Bo", "by": odd})
    owner.link("Ada", "Bo", "knows")
    mermaid = node.run("query", "graph", "Ada").stdout
    assert 'n2["x#34;#93;#59; #60;b#62;#92;N #38;lt#59;<br>(Person)"]' in mermaid
    assert 'n0 -->|"knows"| n1' in mermaid and 'r0 -->|"by"| n2' in mermaid
    dot = node.run("query", "graph", "Ada", "--format", "dot").stdout
    assert r'n2 [label="x\"]; <b>\\N &amp;lt;\n(Person)", shape=box];' in dot
    assert 'n0 -> n1 [label="knows"];' in dot
