"""Making the links among a folder's notes those that its files ask for. No other link is touched."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, partial

from xm.errors import Conflict, InvalidInput, NotFound
from xm.store.exchange.folders.state import FileState
from xm.store.exchange.folders.targets import Targets
from xm.store.exchange.items import Link
from xm.store.exchange.jsonl import item_of
from xm.store.exchange.loader import Loader
from xm.store.read.serialize import quoted
from xm.store.write.link_edits import plain_link_type
from xm.store.write.transaction import Transaction


class Linker:
    def __init__(self, tx: Transaction, loader: Loader, notes: list[tuple[str, FileState]]) -> None:
        """`notes` are all of the folder's live notes, each with its record's id."""
        self._tx, self._loader = tx, loader
        self._targets = Targets((state.path, id_, state.names) for id_, state in notes)
        # By what an exported link calls a note. One that came from the user's own file has its own id.
        self._exported = {id_: id_ for id_, _ in notes}
        self._exported |= {
            state.identity: id_ for id_, state in notes if state.identity and not state.is_copy
        }
        self._plain_type = cache(partial(plain_link_type, tx))
        self.unlinked = 0

    def relink(self, id_: str, state: FileState, *, is_new: bool) -> bool:
        """Whether that changed the state. `is_new` says that this batch made the record."""
        wanted = {_key(link): link for link in self._wanted(id_, state)}
        if wanted.keys() == state.linked.keys():
            return False
        self.unlink({key: made for key, made in state.linked.items() if key not in wanted})
        linked = {}
        for key, link in wanted.items():
            try:
                linked[key] = state.linked[key] if key in state.linked else self._make(link, is_new)
            except (InvalidInput, Conflict, NotFound) as error:
                self._loader.notice(f"links of the type {quoted(link.type)} were left out: {error.message}")
        is_changed, state.linked = linked != state.linked, linked
        return is_changed

    def unlink(self, linked: Mapping[str, str | None]) -> None:
        tx = self._tx
        for made in filter(None, linked.values()):
            if link := tx.view.get(made):
                tx.require("delete")
                tx.require_all_visible(link := tx.whole_of(link), "unlink")
                tx.batch.append(link, "delete", tx.batch.at, {})
                self.unlinked += 1

    def _make(self, link: Link, is_new: bool) -> str | None:
        batch = self._tx.batch
        # Most links of a first import, at a third of the cost.
        if is_new and link.at is None and batch.by.at is None and (type_id := self._plain_type(link.type)):
            self._loader.links["created"] += 1
            return batch.create("link", type_id, link.roles, batch.at).id
        outcome, id_ = self._loader.link(link)
        self._loader.links[outcome] += 1
        self._tx.effects.clear()
        return id_ if outcome == "created" else None

    def _wanted(self, id_: str, state: FileState) -> Iterator[Link]:
        mentioned = defaultdict[str, dict[str, None]](dict)
        for type_, target, is_path in state.mentions:
            if (found := self._targets.find(state.path, target, is_path=is_path)) not in (None, id_):
                mentioned[type_][str(found)] = None
        # An exported link holds as long as the front matter names each of its other notes.
        explained = set[tuple[str, str]]()
        for link in (item_of(line | {"kind": "link"}) for line in state.links):
            assert isinstance(link, Link)
            notes = {self._exported[end] for end in link.roles.values() if end in self._exported} - {id_}
            roles = {role: found for role, end in link.roles.items() if (found := self._end(end))}
            if len(roles) == len(link.roles) and notes <= mentioned[link.type].keys():
                explained |= {(link.type, each) for each in notes}
                yield replace(link, roles=roles)
        for type_, targets in mentioned.items():
            for target in (each for each in targets if (type_, each) not in explained):
                yield Link(type_, {"source": id_, "target": target})

    def _end(self, identity: str) -> str | None:
        """A note of the folder, or a reference to a peer's record, which has no file."""
        if identity in self._exported:
            return self._exported[identity]
        found, _ = self._loader.ids.find(identity)
        return found.id if found and found.live and found.kind == "reference" else None


def _key(link: Link) -> str:
    return " ".join([*(end for _, end in sorted(link.roles.items())), link.type])
