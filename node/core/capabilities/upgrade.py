"""Bringing the scopes that an earlier release stored in line with the rules of authority.

Such a scope lists the link types that it hides, and may hold an id that a rollback freed for other data.
Each is cut down to what existed when its capability was made, and has existed ever since.
"""

import json
import sqlite3
from collections.abc import Callable
from dataclasses import replace

from xm.errors import XmError
from xm.node.core.registry import Registry
from xm.store.journal.database import Connection
from xm.store.journal.snapshot import read_catalog
from xm.store.journal.space import Space
from xm.store.read.scope import LinkTypes, Scope

_DONE = "scopes_upgraded"


def upgrade_scopes(registry: Registry, space_with_id: Callable[[str], Space | None]) -> None:
    """A scope whose space cannot be read waits for the next start. Until then, a deny list is refused."""
    if registry.setting(_DONE):
        return
    upgraded: dict[str, tuple[Scope, list[str]]] = {}
    changed, complete = [], True
    # Each parent comes before its children.
    rows = registry.execute("SELECT id, parent, terms, created_at FROM capabilities ORDER BY rowid")
    for id_, parent, text, created_at in rows:
        try:
            terms = json.loads(text)
            hidden = terms["scope"].pop("hidden_links", [])
            scope, space_ids = Scope.from_json(terms["scope"]), terms["spaces"]
        except (ValueError, LookupError, TypeError, AttributeError):
            continue  # the tree refuses it
        above, hidden_above = upgraded.get(parent, (Scope(), []))
        if (hidden or not scope.whole) and space_ids and (space := space_with_id(space_ids[0])):
            try:
                with space.snapshot() as snapshot:
                    if hidden and hidden != hidden_above:
                        scope = replace(scope, links=_link_types(snapshot.db, created_at, hidden))
                    scope = _without_rolled_back(snapshot.db, scope, created_at)
            except (sqlite3.Error, XmError):
                complete = False
                continue
        upgraded[id_] = scope & above, hidden
        changed.append((json.dumps(terms | {"scope": upgraded[id_][0].to_json()}), id_))
    with registry.transaction() as db:
        db.executemany("UPDATE capabilities SET terms = ? WHERE id = ?", changed)
    if complete:
        registry.set(_DONE, True)


def _link_types(db: Connection, time: int, hidden: list[str]) -> LinkTypes:
    """Those that were declared or had been used at that time."""
    (version,) = db.execute(
        "SELECT coalesce(max(version), 0) FROM schemas JOIN batches USING (seq) WHERE recorded_at <= ?",
        (time,),
    ).fetchone()
    catalog = read_catalog(db, version)
    used = dict.fromkeys(_types_used(db, time, "link", "relation"))
    declared = {id_: roles for id_, roles in catalog.declared_ids.items() if catalog.relation(id_)}
    return {id_: roles for id_, roles in (used | declared).items() if id_ not in hidden}


def _types_used(db: Connection, time: int, *kinds: str) -> set[str]:
    rows = db.execute(
        """SELECT DISTINCT type FROM entities e WHERE kind IN (SELECT value FROM json_each(?)) AND EXISTS (
               SELECT 1 FROM changes JOIN batches USING (seq) WHERE entity = e.n AND recorded_at <= ?)""",
        (json.dumps(kinds), time),
    )
    return {id_ for (id_,) in rows}


def _without_rolled_back(db: Connection, scope: Scope, since: int) -> Scope:
    rollbacks = db.execute(
        """SELECT version, recorded_at FROM schemas JOIN batches USING (seq)
           WHERE undoes IS NOT NULL AND recorded_at > ?""",
        (since,),
    ).fetchall()
    for version, time in rollbacks:
        before, after = (read_catalog(db, each).declared_ids for each in (version - 1, version))
        # A type with records went on as a free-form one.
        gone = before.keys() - after.keys() - _types_used(db, time, "record", "link", "relation")
        lost = {id_: before[id_] - after[id_] for id_ in before.keys() & after.keys()}
        scope = replace(
            scope,
            types=scope.types and scope.types - gone,
            fields=scope.fields
            and {id_: ids.difference(lost.get(id_, ())) for id_, ids in scope.fields.items()},
            links=scope.links
            and {
                id_: ids and ids.difference(lost.get(id_, ()))
                for id_, ids in scope.links.items()
                if id_ not in gone
            },
        )
    return scope
