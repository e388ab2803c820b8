"""The rules for making and ending links and relations."""

from collections.abc import Collection, Iterator
from itertools import islice

from xm.errors import Conflict, Denied, InvalidInput, LimitExceeded, NotFound
from xm.schemas.model import Relation, check_name
from xm.store.journal.catalog import declared
from xm.store.journal.entity import Entity, Fields, Kind
from xm.store.journal.index_keys import link_keys, roles_key
from xm.store.journal.succession import Succession, is_long
from xm.store.journal.timeline import FOREVER
from xm.store.read.lookup import Reference, matches
from xm.store.read.selection import LINKS
from xm.store.read.serialize import quoted
from xm.store.write.transaction import Transaction
from xm.types.changes import Link, Unlink

MAX_ROLES = 64

_ARROW = ("source", "target")


def link(tx: Transaction, change: Link) -> Entity:
    tx.require("create")
    at = tx.time_of(change.at)
    return connect(tx, *ends_of(tx, change), at)


def connect(
    tx: Transaction,
    kind: Kind,
    type_id: str,
    ends: dict[str, Entity],
    at: int,
    *,
    id_: str | None = None,
    derived: bool = False,
) -> Entity:
    """`id_` and `derived` are for a link that turns out to be new."""
    if relation := tx.view.catalog.relation(type_id):
        given = tx.view.catalog.named(type_id, ends)
        if missing := [
            n for n, role in relation.roles.items() if role.on_delete == "cascade" and n not in given
        ]:
            raise InvalidInput(f"{relation.name} needs a record for {', '.join(missing)}", missing=missing)
        require_every_rival(tx, type_id)
    else:
        tx.check_free_form(type_id, "relation", derived=derived)
    records = [tx.predate(record, at) for record in {each.id: each for each in ends.values()}.values()]
    roles = {role: record.id for role, record in ends.items()}
    before, after = join(tx, kind, type_id, roles, at, id_=id_, derived=derived)
    deletes = [(entry.at, record) for record in records for entry in tx.later(record, at, "delete")]
    for time, record in sorted(deletes, key=lambda each: each[0]):
        # A late report: one of its records was deleted in between, unless it was linked anew just then.
        if tx.next_time(after, time - 1, "create", "affirm") != time:
            after = release(tx, after, record, time)
    return tx.report(before, after, superseded=not after.live)


def plain_link_type(tx: Transaction, name: str) -> str | None:
    """The id of a type of arrow that the caller may make, and that no rule of the schema governs.

    Such a link from a record that is new can be appended as it is: it has no past and no rival.
    """
    type_id = tx.view.catalog.type_id(name)
    if tx.whole.catalog.relation(type_id) or not tx.view.scope.has_link(type_id):
        return None
    tx.require("create")
    tx.check_free_form(type_id, "relation")
    return type_id


def join(
    tx: Transaction,
    kind: Kind,
    type_id: str,
    roles: Fields,
    at: int,
    *,
    id_: str | None = None,
    derived: bool = False,
) -> tuple[Entity | None, Entity]:
    """Make the link true from `at` on, ending those that clash on a key. Returns it before and after."""
    before = same_link(tx, kind, type_id, roles)
    own_next = tx.next_time(before, at, "create", "affirm", "delete") if before else FOREVER
    rival_next = FOREVER
    for rival in rivals_of(tx, type_id, roles, at, at, before):
        rival_next = min(rival_next, tx.next_time(rival, at, "create", "affirm"))
        if tx.was_live(rival, at):
            tx.require("delete")
            tx.report(rival, tx.batch.append(rival, "delete", at, {}))
    if before is None:
        after = tx.batch.create(kind, type_id, roles, at, id_=id_, derived=derived)
    else:
        after = tx.batch.append(before, "affirm" if tx.was_live(before, at) else "create", at, roles)
    for key in link_keys(tx.whole.catalog, type_id, roles):
        if succession := tx.batch.successions.get(roles_key(type_id, key)):
            succession.add(at, after.id)
    if rival_next < own_next:
        # A late report: it held only until the next link with its key.
        after = tx.batch.append(after, "delete", rival_next, {})
    return before, after


def release(tx: Transaction, link: Entity, record: Entity, at: int) -> Entity:
    """The link once a deleted record has left it: with roles emptied, ended, or as it was."""
    then = tx.fields_at(link, at)
    roles = [role for role, end in then.items() if end == record.id]
    if not (roles and tx.was_live(link, at)):
        return link
    if len(roles) < len(then) and all(tx.whole.catalog.nullifies(link.type, r) for r in roles):
        return tx.batch.append(link, "set", at, dict.fromkeys(roles))
    return tx.batch.append(link, "delete", at, {})


def unlink(tx: Transaction, change: Unlink) -> Entity:
    tx.require("delete")
    at = tx.time_of(change.at)
    kind, type_id, ends = ends_of(tx, change)
    roles = {role: record.id for role, record in ends.items()}
    exact = same_link(tx, kind, type_id, roles)
    if exact and (exact.live or tx.was_live(exact, at)):
        found = [exact]
    else:
        # Roles may be left out as long as one link fits.
        near = tx.view.links_of(next(iter(ends.values())))
        found = [each for each in near if each.type == type_id and roles.items() <= each.fields.items()]
    if not found:
        raise NotFound(f"no {quoted(change.type)} link joins those records; see 'xm link list'")
    if len(found) > 1:
        raise Conflict(f"several {quoted(change.type)} links fit; name more of their roles")
    before = tx.whole_of(found[0])
    tx.require_all_visible(before, "unlink")
    after = tx.batch.append(before, "delete", at, {})
    return tx.report(before, after, superseded=after.live)


def ends_of(tx: Transaction, change: Link | Unlink) -> tuple[Kind, str, dict[str, Entity]]:
    """The kind and type of a link, and its records by role id."""
    catalog = tx.view.catalog
    _, type_id, relation = _kind_of(tx, change.type, change.roles)
    if len(change.roles) > MAX_ROLES:
        raise LimitExceeded(f"a link has at most {MAX_ROLES} roles")
    refs = {check_name(role, "role"): ref for role, ref in change.roles.items() if ref is not None}
    if len(refs) < sum(ref is not None for ref in change.roles.values()):
        raise InvalidInput("a role is given twice")
    if relation is None:
        if len(refs) < 2:
            raise InvalidInput("a link needs two records, in the roles 'source' and 'target'")
        if refs.keys() == set(_ARROW):
            return "link", type_id, {role: tx.find(refs[role]) for role in _ARROW}
        names = catalog.fields_of(type_id)
        if outside := [role for role in refs if not tx.view.scope.has_role(type_id, names.id_of(role))]:
            raise Denied(f"capability does not cover role {quoted(outside[0])}")
        return "relation", type_id, {names.id_of(role): tx.find(ref) for role, ref in refs.items()}
    if refs.keys() >= set(_ARROW) and not relation.roles.keys() >= set(_ARROW):
        refs = _arrow_as_roles(tx, relation, refs)
    ends = {}
    for name, ref in refs.items():
        if not (role := declared(name, relation.roles)):
            raise InvalidInput(
                f"{relation.name} has no role {quoted(name)}; it has {', '.join(relation.roles)}"
            )
        role_type = catalog.types.id_of(role.type)
        if isinstance(ref, str) and not _fits(tx, ref, role_type) and _fits(tx, ref, None):
            raise InvalidInput(
                f"role {role.name} of {relation.name} takes a {role.type}, and {quoted(ref)} is not one"
            )
        if (role_id := catalog.fields_of(type_id).id_of(role.name)) in ends:
            raise InvalidInput(f"role {role.name} is given twice")
        ends[role_id] = tx.find(ref, role_type)
    if not ends:
        raise InvalidInput(f"{relation.name} needs records for its roles: {', '.join(relation.roles)}")
    return "relation", type_id, ends


def ends_among(tx: Transaction, name: str, ends: dict[str, Entity]) -> tuple[Kind, str, dict[str, Entity]]:
    """Like `ends_of`, for records that the caller can see and that may have been deleted."""
    kind, type_id, relation = _kind_of(tx, name, ends)
    catalog, names = tx.view.catalog, tx.view.catalog.fields_of(type_id)
    if len(ends) < (1 if relation else 2) or any(
        each.kind not in ("record", "reference") for each in ends.values()
    ):
        raise InvalidInput("a link joins records, in at least two roles")
    for role, record in ends.items():
        spec = relation and relation.roles.get(role)
        if relation and not (spec and catalog.types.id_of(spec.type) == record.type):
            raise InvalidInput(f"{relation.name} has no role {quoted(role)} for the record {record.id}")
        if not relation and kind == "relation" and not tx.view.scope.has_role(type_id, names.id_of(role)):
            raise Denied(f"capability does not cover role {quoted(role)}")
    return kind, type_id, ends if kind == "link" else {names.id_of(role): each for role, each in ends.items()}


def _kind_of(tx: Transaction, name: str, roles: Collection[str]) -> tuple[Kind, str, Relation | None]:
    type_id = tx.view.catalog.type_id(name)
    relation = tx.view.catalog.relation(type_id)
    if not tx.view.scope.has_link(type_id) or (not relation and tx.whole.catalog.relation(type_id)):
        raise Denied(f"capability does not cover links of type {quoted(name)}")
    return "link" if not relation and set(roles) == set(_ARROW) else "relation", type_id, relation


def _arrow_as_roles(tx: Transaction, relation: Relation, refs: dict[str, Reference]) -> dict[str, Reference]:
    """Give FROM and TO the two open roles: in the schema's order, unless only the other order fits."""
    named = {role: ref for role, ref in refs.items() if role not in _ARROW}
    open_roles = [role for name, role in relation.roles.items() if not declared(name, named)]
    if len(open_roles) > 2:
        open_roles = [role for role in open_roles if role.on_delete == "cascade"]
    if len(open_roles) != 2:
        raise InvalidInput(
            f"{relation.name} has the roles {', '.join(relation.roles)}; name each with --role ROLE=REF"
        )
    pair = [refs[role] for role in _ARROW]

    def fit(order: list[Reference]) -> int:
        types = (tx.view.catalog.types.id_of(role.type) for role in open_roles)
        return sum(isinstance(ref, str) and _fits(tx, ref, t) for ref, t in zip(order, types, strict=True))

    order = max(pair, pair[::-1], key=fit)
    return named | {role.name: ref for role, ref in zip(open_roles, order, strict=True)}


def _fits(tx: Transaction, ref: str, type_id: str | None) -> bool:
    return next(matches(tx.names, tx.unaliased(ref), type_id), None) is not None


def same_link(tx: Transaction, kind: Kind, type_id: str, roles: Fields) -> Entity | None:
    """A link is identified by its type and ends, so all its lifetimes are one entity."""
    if not tx.batch.has_index_key(index_key := roles_key(type_id, roles)):
        return None
    selection = LINKS.also("e.kind = ? AND e.type = ?", kind, type_id)
    candidates = tx.whole.candidates(index_key, selection, dead=True)
    same = [each for each in candidates if each.fields == roles and tx.view.see(each)]
    return max(same, key=lambda each: each.live, default=None)


def rivals_of(
    tx: Transaction, type_id: str, roles: Fields, at: int, until: int, own: Entity | None
) -> list[Entity]:
    """The other links with a key of `roles`: at least those live from `at` to `until`, and the next one."""
    rivals = {
        each.n: each
        for key in link_keys(tx.whole.catalog, type_id, roles)
        for each in _holders_of(tx, type_id, key, at, until)
        if not (own and each.n == own.n)
    }
    return list(rivals.values())


def _holders_of(tx: Transaction, type_id: str, key: Fields, at: int, until: int) -> Iterator[Entity]:
    batch, index_key = tx.batch, roles_key(type_id, key)

    def having_key(links: Iterator[Entity | None]) -> Iterator[Entity]:
        return (
            each for each in links if each and each.type == type_id and key.items() <= each.fields.items()
        )

    succession = batch.successions.get(index_key)
    if succession is None and is_long(batch.db, index_key):
        succession = batch.successions[index_key] = Succession(batch.db, index_key)
    if succession is None or not succession.is_orderly:
        selection = LINKS.also("e.live = 1 OR e.last_at > ?", at)
        yield from having_key(tx.whole.candidates(index_key, selection, dead=True))
        return
    yield from islice(having_key(tx.whole.get(id_, dead=True) for id_ in succession.before(at)), 1)
    for link in having_key(tx.whole.get(id_, dead=True) for id_ in succession.after(at)):
        yield link
        if tx.next_time(link, at, "create", "affirm") >= until:
            return


def require_every_rival(tx: Transaction, type_id: str) -> None:
    """A clash on a key replaces the other link, which the caller must therefore be sure to see."""
    whole, seen = tx.whole.catalog.relation(type_id), tx.view.catalog.relation(type_id)
    if whole is None or seen is None:
        return
    may_clash = any(set(key) < whole.roles.keys() for key in whole.keys.values())
    sees_all = not tx.view.scope.by_record and seen.roles.keys() == whole.roles.keys()
    if may_clash and not sees_all and not tx.proposing:
        raise Denied(f"capability cannot see every {whole.name} link, so it cannot make one")
