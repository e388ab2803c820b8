"""Which space holds the memory of which repository.

A client names its checkout by keys: the id of that copy, and its remote's URL. A project is found by either,
and learns the other. So it outlives a move of the folder, and a remote that is added or changed.
"""

from collections.abc import Iterable
from pathlib import PurePath
from typing import Annotated

import trio
from pydantic import BaseModel, Field

from xm.node.core.registry import Registry
from xm.node.core.spaces import HeldSpace, Spaces

_Text = Annotated[str, Field(min_length=1, max_length=5_000)]
# A key, the id of a space, and a folder.
_Row = tuple[str, str, str | None]
# Before a name under which another device stores a project's rules. No checkout has such a key.
_LABEL = "label:"


class Checkout(BaseModel, frozen=True):
    """Where a local client works, as `xm.checkouts` finds it. The node never opens the `folder`."""

    key: _Text
    remote: _Text | None
    folder: _Text | None
    # The names that a person may have given it in `--project`. The first also names its space.
    names: Annotated[list[_Text], Field(min_length=1, max_length=8)]


class Projects:
    def __init__(self, registry: Registry, spaces: Spaces) -> None:
        self._registry = registry
        self._spaces = spaces
        self._changing = trio.Lock()
        # The folder for each space that a key leads to, and the latest folder of each space.
        self._by_key: dict[str, dict[str, str | None]] = {}
        self._folders: dict[str, str | None] = {}
        self._keys: dict[str, dict[str, None]] = {}
        for row in registry.execute("SELECT key, space, folder FROM projects ORDER BY rowid"):
            self._note(*row)

    def find(self, checkout: Checkout) -> list[HeldSpace]:
        """Writes go to the first. A checkout has two if it had memories before it got a known remote."""
        return list(dict.fromkeys([*self._of(checkout.remote), *self._of(checkout.key)]))

    def is_project(self, space: HeldSpace) -> bool:
        return space.id in self._folders

    def folder_of(self, space: HeldSpace) -> str | None:
        return self._folders.get(space.id)

    def checkout_in(self, space: HeldSpace) -> Checkout | None:
        """One that leads to this project, and teaches `open` nothing new."""
        for key in self._keys.get(space.id, ()):
            if self._of(key)[:1] == [space]:
                folder = self._by_key[key][space.id]
                name = PurePath(folder).name if folder else space.name
                return Checkout(key=key, remote=None, folder=folder, names=[name or space.name])
        return None

    def labels_of(self, space: HeldSpace) -> list[str]:
        """What its rules are stored under. One from another device comes first, since that knows it too."""
        others = (key.removeprefix(_LABEL) for key in self._keys.get(space.id, ()) if key.startswith(_LABEL))
        # The id tells two repositories of one name apart, also from a rule that was given just that name.
        return list(dict.fromkeys([*others, f"{space.name}#{space.id[-6:]}"]))

    def shared_keys(self, space: HeldSpace) -> list[str]:
        """Those that mean the same on another machine, which a path does not."""
        if not self.is_project(space):
            return []
        keys = (key for key in self._keys[space.id] if not key.startswith(("path:", _LABEL)))
        return [*keys, *(_LABEL + label for label in self.labels_of(space))]

    def with_any(self, keys: Iterable[str]) -> list[HeldSpace]:
        return list(dict.fromkeys(space for key in keys for space in self._of(key)))

    async def learn(self, space: HeldSpace, keys: Iterable[str]) -> None:
        """The keys by which another device knows it."""
        if new := [key for key in keys if space.id not in self._by_key.get(key, ())]:
            await self._save([(key, space.id, self._folders.get(space.id)) for key in new], [space])

    async def use(self, checkout: Checkout, space: HeldSpace) -> None:
        """From now on the checkout writes to this space. It still reads the ones that it had."""
        async with self._changing:
            keys = list(filter(None, (checkout.key, checkout.remote)))
            # The order of the rows is that of `find`.
            rows = [(key, each.id, checkout.folder) for key in keys for each in (space, *self._of(key))]
            await self._save(list(dict.fromkeys(rows)), [space], anew=keys)

    async def open(self, checkout: Checkout, *, create: bool) -> list[HeldSpace]:
        """Like `find`, and remembers what is new about the checkout."""
        spaces = self.find(checkout)
        if not self._news(checkout, spaces) and (spaces or not create):
            return spaces
        async with self._changing:
            if not (spaces := self.find(checkout)) and create:
                name = "".join(c if c.isalnum() or c in "._" else "-" for c in checkout.names[0][:60])
                spaces = [self._spaces.reserve_unused(f"project-{name}")]
            await self._save(self._news(checkout, spaces), spaces)
        return spaces

    async def _save(self, rows: list[_Row], spaces: list[HeldSpace], anew: Iterable[str] = ()) -> None:
        def save() -> None:
            # The keys first: after a crash in between, they lead nowhere and the space is not kept.
            with self._registry.transaction() as db:
                db.executemany("DELETE FROM projects WHERE key = ?", [(key,) for key in anew])
                db.executemany(
                    "INSERT INTO projects VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET folder = ?3", rows
                )
            for space in spaces:
                self._spaces.confirm(space)

        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(save)
        for key in anew:
            self._by_key.pop(key, None)
        for row in rows:
            self._note(*row)
        for space in spaces:
            space.announce_change()

    def _of(self, key: str | None) -> list[HeldSpace]:
        spaces = map(self._spaces.with_id, self._by_key.get(key or "", ()))
        return [space for space in spaces if space and space.state == "live"]

    def _news(self, checkout: Checkout, spaces: list[HeldSpace]) -> list[_Row]:
        known = self._by_key.get(checkout.key, {})
        pairs = [(checkout.key, each) for each in spaces if known.get(each.id, "") != checkout.folder]
        # A known remote gains nothing, or one checkout that was pointed at two would merge them for all.
        if checkout.remote and not self._of(checkout.remote):
            pairs += [(checkout.remote, each) for each in spaces]
        return [(key, space.id, checkout.folder) for key, space in pairs]

    def _note(self, key: str, space_id: str, folder: str | None) -> None:
        self._by_key.setdefault(key, {})[space_id] = folder
        self._folders[space_id] = folder or self._folders.get(space_id)
        self._keys.setdefault(space_id, {})[key] = None
