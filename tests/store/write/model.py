"""A memory in its plainest form: a list of statements, read again in the order of time for every answer."""

from dataclasses import dataclass, field

NEVER = float("inf")


class Refused(Exception):
    pass


@dataclass
class World:
    values: dict = field(default_factory=dict)
    alive: set = field(default_factory=set)
    links: set = field(default_factory=set)


@dataclass(frozen=True)
class Model:
    """Records are numbered. `births` holds the type and first name of each."""

    births: tuple = ()
    statements: tuple = ()

    def world(self, time=NEVER):
        world = World({number: {"name": name} for number, (_, name) in enumerate(self.births)})
        for at, verb, what in sorted(self.statements, key=lambda statement: statement[0]):
            if at > time:
                break
            if verb == "put":
                world.alive.add(what[0])
                world.values[what[0]] |= what[1]
            elif verb == "delete":
                world.alive.discard(what)
                world.links = {link for link in world.links if what not in link[1:]}
            elif verb == "link":
                world.alive |= set(what[1:])
                if what[0] == "Membership":
                    world.links = {link for link in world.links if link[:2] != what[:2]}
                world.links.add(what)
            else:
                world.links.discard(what)
        return world

    def holders(self, type_, name, time=NEVER):
        world = self.world(time)
        return [
            number
            for number in sorted(world.alive)
            if self.births[number][0] == type_ and world.values[number]["name"].lower() == name.lower()
        ]

    def named(self, type_, name):
        if not (found := self.holders(type_, name)):
            raise Refused("not_found")
        return found[0]

    def said(self, at, verb, what):
        return Model(self.births, (*self.statements, (at, verb, what)))

    def put(self, at, type_, name, values):
        present = self.holders(type_, name)
        for time in sorted({at, *(each[0] for each in self.statements if each[0] > at)}):
            if found := self.holders(type_, name, time):
                return self.said(at, "put", (min(found, key=lambda each: each not in present), values))
        grown = Model((*self.births, (type_, name)), self.statements)
        given = {key: value for key, value in values.items() if value is not None}
        return grown.said(at, "put", (len(self.births), {"name": name, **given}))

    def rename(self, at, type_, name, new_name):
        number = self.named(type_, name)
        after = self.said(at, "put", (number, {"name": new_name}))
        if len(after.holders(type_, after.world().values[number]["name"])) > 1:
            raise Refused("conflict")
        return after

    def delete(self, at, type_, name):
        return self.said(at, "delete", self.named(type_, name))

    def _link(self, kind, person, team):
        return kind, self.named("Person", person), self.named("Team", team)

    def link(self, at, *ends):
        return self.said(at, "link", self._link(*ends))

    def unlink(self, at, *ends):
        if (link := self._link(*ends)) not in self.world().links | self.world(at).links:
            raise Refused("not_found")
        return self.said(at, "unlink", link)

    def records(self, time=NEVER):
        world = self.world(time)
        return sorted(
            (self.births[n][0], *(str(world.values[n].get(key)) for key in ("name", "city", "age")))
            for n in world.alive
        )

    def links(self, time=NEVER):
        world = self.world(time)
        return sorted((kind, world.values[a]["name"], world.values[b]["name"]) for kind, a, b in world.links)
