"""Random histories, compared with `model.py`. STORE_EXAMPLES sets how many."""

import itertools
import os
from dataclasses import dataclass, replace

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from hypothesis.stateful import run_state_machine_as_test as run

from xm.errors import XmError

from ..office import rows
from .model import NEVER, Model, Refused

DAYS = 8
PRESENT = 10**9

people, teams = st.sampled_from(["Ada", "ADA", "Bo"]), st.sampled_from(["Core", "Ops"])
records = st.tuples(st.just("Person"), people) | st.tuples(st.just("Team"), teams)
fields = st.fixed_dictionaries(
    {}, optional={"city": st.sampled_from(["Oslo", "Rome", None]), "age": st.sampled_from([30, 31, None])}
)
ends = st.tuples(st.sampled_from(["Membership", "Membership", "likes"]), people, teams)
days = st.integers(1, DAYS)
changes = st.tuples(
    st.one_of(days, days, st.none()),
    st.one_of(
        st.tuples(st.just("put"), st.tuples(st.just("Person"), people, fields)),
        st.tuples(st.just("put"), st.tuples(st.just("Team"), teams, st.just({}))),
        st.tuples(st.just("rename"), st.tuples(st.just("Person"), people, people | st.just("Cy"))),
        st.tuples(st.just("delete"), records),
        st.tuples(st.just("link"), ends),
        st.tuples(st.just("link"), ends),
        st.tuples(st.just("unlink"), ends),
    ),
)


@dataclass(frozen=True)
class Spelling:
    """What migrations change. The model never hears of it."""

    person: str = "Person"
    city: str = "city"
    age: str = "int"

    @property
    def schema(self):
        return f"""
objects:
  {self.person}:
    fields: {{name: {{type: str, required: true}}, {self.city}: {{type: str}}, age: {{type: {self.age}}}}}
  Team:
    fields: {{name: {{type: str, required: true}}}}
relations:
  Membership:
    objects: {{member: {{type: {self.person}}}, team: {{type: Team}}}}
    keys: [member]
"""

    def change(self, verb, arguments):
        if verb in ("link", "unlink"):
            kind, *names = arguments
            roles = ("member", "team") if kind == "Membership" else ("source", "target")
            return {"op": verb, "type": kind, "roles": dict(zip(roles, names, strict=True))}
        type_, name = self.person if arguments[0] == "Person" else "Team", arguments[1]
        if verb == "delete":
            return {"op": "delete", "type": type_, "key": {"name": name}}
        if verb == "rename":
            return {"op": "put", "type": type_, "ref": name, "values": {"name": arguments[2]}}
        given = {self.city if key == "city" else key: value for key, value in arguments[2].items()}
        return {"op": "put", "type": type_, "values": {"name": name, **given}}


def moment(day):
    """The end of a day, for the model and for the node."""
    return (NEVER, None) if day is None else (day * 3600 + 3599, f"2024-01-{day:02}T23:00:00Z")


class Memory(RuleBasedStateMachine):
    def __init__(self, client):
        super().__init__()
        self.client = client
        self.model, self.spelling = Model(), Spelling()
        self.ticks = itertools.count()
        self.earlier = []
        self.redo_with = None
        client.call("schema.apply", text=self.spelling.schema)

    def teardown(self):
        self.client.close()

    def advance(self, model, spelling):
        self.earlier.append((self.model, self.spelling))
        self.model, self.spelling, self.redo_with = model, spelling, None

    @initialize(day=days)
    def populate(self, day):
        named = [("Person", "Ada"), ("Person", "Bo"), ("Team", "Core"), ("Team", "Ops")]
        self.batch([(day, ("put", (*each, {}))) for each in named], dry_run=False)

    @rule(change=changes)
    def one_change(self, change):
        self.batch([change], dry_run=False)

    @rule(day=days, ends=ends)
    def late_link(self, day, ends):
        self.batch([(day, ("link", ends))], dry_run=False)

    @rule(batch=st.lists(changes, min_size=2, max_size=4), dry_run=st.sampled_from([False, False, True]))
    def batch(self, batch, dry_run):
        model, refusal, sent, now = self.model, None, [], PRESENT + next(self.ticks)
        for day, (verb, arguments) in batch:
            tick = next(self.ticks)
            at = day and f"2024-01-{day:02}T00:{tick // 60:02}:{tick % 60:02}Z"
            sent.append(self.spelling.change(verb, arguments) | {"at": at})
            try:
                model = getattr(model, verb)(day * 3600 + tick if day else now, *arguments)
            except Refused as error:
                refusal = refusal or str(error)
        if refusal:
            with pytest.raises(XmError) as raised:
                self.client.apply(sent, dry_run=dry_run)
            assert raised.value.code == refusal
        else:
            self.client.apply(sent, dry_run=dry_run)
            if not dry_run:
                self.advance(model, self.spelling)

    @precondition(lambda self: len(self.earlier) > 1)
    @rule()
    def take_back(self):
        model, spelling = self.earlier.pop()
        if spelling == self.spelling:
            self.redo_with = self.client.call("undo")["id"], self.model
        else:
            self.client.call("schema.rollback")
            self.redo_with = None
        self.model, self.spelling = model, spelling

    @precondition(lambda self: self.redo_with)
    @rule()
    def redo(self):
        batch, model = self.redo_with
        self.client.call("undo", batch=batch)
        self.advance(model, self.spelling)

    @rule(part=st.sampled_from(["person", "city", "age"]))
    def migrate(self, part):
        old = self.spelling
        pair = {"person": {"Person", "Employee"}, "city": {"city", "town"}, "age": {"int", "str"}}[part]
        (other,) = pair - {getattr(old, part)}
        source = {"person": old.person, "city": f"{old.person}.{old.city}"}.get(part)
        new = replace(old, **{part: other})
        self.client.call("schema.apply", text=new.schema, plan=source and f"rename: {{{source}: {other}}}")
        self.advance(self.model, new)

    @invariant()
    def listings_agree(self):
        for day in (None, *range(1, DAYS + 1)):
            time, as_of = moment(day)
            listed = [
                (
                    "Team" if item["type"] == "Team" else "Person",
                    *(str(item["properties"].get(key)) for key in ("name", self.spelling.city, "age")),
                )
                for item in self.client.nodes(as_of=as_of)["items"]
            ]
            assert sorted(listed) == self.model.records(time), day
            links = self.client.links(as_of=as_of)["items"]
            arrows = [(item["type"], item["source"]["label"], item["target"]["label"]) for item in links]
            assert sorted(arrows) == self.model.links(time), day

    @invariant()
    def present_values_have_the_declared_type(self):
        ages = [item["properties"].get("age") for item in self.client.nodes()["items"]]
        assert {type(age).__name__ for age in ages} <= {self.spelling.age, "NoneType"}

    @rule(day=st.none() | days)
    def sparql_agrees(self, day):
        time, as_of = moment(day)
        found = rows(
            self.client,
            f"""SELECT ?type ?name ?city ?age {{
                  VALUES (?class ?type) {{ (xm:{self.spelling.person} "Person") (xm:Team "Team") }}
                  ?s a ?class ; xm:name ?name
                  OPTIONAL {{ ?s xm:{self.spelling.city} ?city }} OPTIONAL {{ ?s xm:age ?age }} }}""",
            as_of=as_of,
        )
        assert sorted(tuple(map(str, row)) for row in found) == self.model.records(time)
        found = rows(
            self.client,
            """SELECT ?kind ?from ?to {
                 { [] a xm:Membership ; xm:member ?a ; xm:team ?b BIND ("Membership" AS ?kind) }
                 UNION { ?a xm:likes ?b BIND ("likes" AS ?kind) }
                 ?a xm:name ?from . ?b xm:name ?to }""",
            as_of=as_of,
        )
        assert sorted(found) == self.model.links(time)


def test_any_history_of_writes_reads_back_as_the_model_says(node):
    spaces = (f"{node.space}-{number}" for number in itertools.count())
    run(
        lambda: Memory(node.client(space=next(spaces))),
        settings=settings(
            max_examples=int(os.environ.get("STORE_EXAMPLES", 6)),
            stateful_step_count=30,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
