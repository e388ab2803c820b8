"""Which space holds the memory of which repository.

A client names its checkout by keys: the id of that copy, and its remote's URL. A project is found by either,
and learns the other. So it outlives a move of the folder, and a remote that is added or changed.
"""

from typing import Annotated

import trio
from pydantic import BaseModel, Field

from xm.node.core.registry import Registry
from xm.node.core.spaces import HeldSpace, Spaces

_Text = Annotated[str, Field(min_length=1, max_length=5_000)]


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
        for row in registry.execute("SELECT key, space, folder FROM projects ORDER BY rowid"):
            self._note(*row)

    def find(self, checkout: Checkout) -> list[HeldSpace]:
        """Writes go to the first. A checkout has two if it had memories before it got a known remote."""
        return list(dict.fromkeys([*self._of(checkout.remote), *self._of(checkout.key)]))

    def is_project(self, space: HeldSpace) -> bool:
        return space.id in self._folders

    def folder_of(self, space: HeldSpace) -> str | None:
        return self._folders.get(space.id)

    async def open(self, checkout: Checkout, *, create: bool) -> list[HeldSpace]:
        """Like `find`, and remembers what is new about the checkout."""
        spaces = self.find(checkout)
        if not self._news(checkout, spaces) and (spaces or not create):
            return spaces
        async with self._changing:
            if not (spaces := self.find(checkout)) and create:
                name = "".join(c if c.isalnum() or c in "._" else "-" for c in checkout.names[0][:60])
                spaces = [self._spaces.reserve_unused(f"project-{name}")]
            rows = self._news(checkout, spaces)

            def save() -> None:
                # The keys first: after a crash in between, they lead nowhere and the space is not kept.
                with self._registry.transaction() as db:
                    db.executemany("INSERT OR REPLACE INTO projects VALUES (?, ?, ?)", rows)
                for space in spaces:
                    self._spaces.confirm(space)

            with trio.CancelScope(shield=True):
                await trio.to_thread.run_sync(save)
            for row in rows:
                self._note(*row)
        return spaces

    def _of(self, key: str | None) -> list[HeldSpace]:
        spaces = map(self._spaces.with_id, self._by_key.get(key or "", ()))
        return [space for space in spaces if space and space.state == "live"]

    def _news(self, checkout: Checkout, spaces: list[HeldSpace]) -> list[tuple[str, str, str | None]]:
        known = self._by_key.get(checkout.key, {})
        pairs = [(checkout.key, each) for each in spaces if known.get(each.id, "") != checkout.folder]
        # A known remote gains nothing, or one checkout that was pointed at two would merge them for all.
        if checkout.remote and not self._of(checkout.remote):
            pairs += [(checkout.remote, each) for each in spaces]
        return [(key, space.id, checkout.folder) for key, space in pairs]

    def _note(self, key: str, space_id: str, folder: str | None) -> None:
        self._by_key.setdefault(key, {})[space_id] = self._folders[space_id] = folder
