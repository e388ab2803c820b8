"""Generated queries on generated data, beside rdflib on a graph that xm had no part in.

RDFLIB_ROUNDS and RDFLIB_SEED make a longer or another run.
"""

import os
import random
from collections import Counter

import rdflib
from rdflib.plugins.sparql.results.jsonresults import parseJsonTerm

XM = rdflib.Namespace("https://xm.dev/ns/v1#")
ROUNDS, SEED = int(os.environ.get("RDFLIB_ROUNDS", "3")), int(os.environ.get("RDFLIB_SEED", "1"))
QUERIES_A_ROUND = 25
TYPES, LINKS = ("person", "team"), ("knows", "leads")
VALUES = {
    "city": ["Oslo", "Zürich", "東京", 'a "quoted"\nline', "oslo"],
    "age": [-3, 0, 7, 41, 2**40],
    "score": [0.5, -2.25, 1e3],
    "active": [True, False],
    "tags": [["a"], ["a", "b"], ["b", "c", "d"]],
}
CONDITIONS = {
    "city": ['CONTAINS(LCASE(?v), "o")', "STRLEN(?v) > 4", 'REGEX(?v, "^o", "i")', '?v != "Oslo"'],
    "age": ["?v > 5", "?v * 2 <= 14", "?v IN (0, 41)"],
    "score": ["?v < 1", "ABS(?v) > 2"],
    "active": ["?v", "!?v"],
    "tags": ['?v = "b"', '?v > "a"'],
}


class World:
    """Makes each change in xm, and in plain dictionaries."""

    def __init__(self, client, rng):
        self.client, self.rng, self.records, self.links = client, rng, {}, set()

    def values(self):
        return {name: self.rng.choice(options) for name, options in VALUES.items() if self.rng.random() < 0.6}

    def change(self):
        rng, iris = self.rng, list(self.records)
        action = rng.choice(["create", "update", "link", "link", "link", "unlink", "delete"])
        if action == "create" or len(iris) < 12:
            type_, values = rng.choice(TYPES), self.values()
            self.records[self.client.create(type_, values)["iri"]] = (type_, values)
        elif action == "update":
            values = {rng.choice(list(VALUES)): None} | self.values()
            self.client.update(iri := rng.choice(iris), values)
            self.records[iri][1].update(values)
        elif action == "link":
            source, target, type_ = link = (*rng.sample(iris, 2), rng.choice(LINKS))
            self.client.link(source, target, type_)
            self.links.add(link)
        elif action == "unlink" and self.links:
            link = rng.choice(sorted(self.links, key=lambda each: (*map(iris.index, each[:2]), each[2])))
            self.client.unlink(*link)
            self.links.remove(link)
        elif action == "delete":
            self.client.delete(iri := rng.choice(iris))
            del self.records[iri]
            self.links = {link for link in self.links if iri not in link}

    def graph(self, types, fields):
        graph = rdflib.Graph()
        seen = {iri: record for iri, record in self.records.items() if record[0] in types}
        for iri, (type_, values) in seen.items():
            graph.add((rdflib.URIRef(iri), rdflib.RDF.type, XM[type_]))
            for name in fields:
                value = values.get(name)
                for item in value if isinstance(value, list) else [] if value is None else [value]:
                    graph.add((rdflib.URIRef(iri), XM[name], rdflib.Literal(item)))
        for source, target, type_ in self.links:
            if source in seen and target in seen:
                graph.add((rdflib.URIRef(source), XM[type_], rdflib.URIRef(target)))
        return graph


def generated_query(rng):
    """No part has the same solution twice, since a join in rdflib would drop the second."""

    def fact(subject, variable):
        name = rng.choice(list(VALUES))
        condition = f"FILTER ({rng.choice(CONDITIONS[name])})".replace("?v", variable)
        return f"{subject} xm:{name} {variable} {condition * (rng.random() < 0.5)}"

    def path():
        one, other = (f"xm:{rng.choice(LINKS)}" for _ in range(2))
        return rng.choice([one, f"^{one}", f"({one}/{other})+", f"{one}+", f"({one}|^{other})+"])

    parts = [
        f"{{ {fact('?s', '?a')} }}",
        f"{{ {{ {fact('?s', '?b')} }} UNION {{ {fact('?s', '?e')} }} }}",
        f"{{ ?s {path()} ?o . ?o a ?type }}",
        f"OPTIONAL {{ {fact('?s', '?c')} }}",
        f"MINUS {{ {fact('?s', '?d')} }}",
        f"FILTER NOT EXISTS {{ ?s xm:{rng.choice(LINKS)} ?other }}",
    ]
    body = " ".join([f"?s a xm:{rng.choice(TYPES)} .", *(part for part in parts if rng.random() < 0.4)])
    return rng.choice(
        [
            f"SELECT ?s ?a ?b ?c ?e ?o {{ {body} }}",
            f"SELECT DISTINCT ?a ?type {{ {body} }}",
            f"SELECT ?s (COUNT(*) AS ?n) {{ {body} }} GROUP BY ?s",
            f"SELECT ?city (SUM(?n) AS ?sum) (MAX(?n) AS ?most) {{ ?s xm:city ?city; xm:age ?n . {body} }} "
            "GROUP BY ?city",
            f"SELECT ?s ?n {{ ?s xm:age ?n . {body} }} ORDER BY DESC(?n) ?s LIMIT 3",
        ]
    )


def counted(rows):
    """By value and datatype, since the engines spell a double differently."""
    return Counter(
        frozenset((str(name), term.toPython(), getattr(term, "datatype", None)) for name, term in row.items())
        for row in rows
        if row
    )


def test_the_owner_and_a_narrow_view_get_the_answers_of_rdflib(owner, holder):
    rng, with_rows = random.Random(SEED), 0
    world, narrow = World(owner, rng), (["person"], ["city", "age", "tags"])
    readers = [(owner, (TYPES, VALUES)), (holder("query", types=narrow[0], fields=narrow[1]), narrow)]
    for _ in range(ROUNDS):
        for _ in range(40):
            world.change()
        for client, visible in readers:
            graph = world.graph(*visible)
            for query in (generated_query(rng) for _ in range(QUERIES_A_ROUND)):
                rows = client.sparql(query)["results"]["bindings"]
                ours = counted({name: parseJsonTerm(term) for name, term in row.items()} for row in rows)
                assert ours == counted(graph.query(query, initNs={"xm": XM}).bindings), query
                with_rows += bool(ours)
    assert with_rows > ROUNDS * QUERIES_A_ROUND / 2
