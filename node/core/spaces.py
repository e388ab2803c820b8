"""The spaces of a home, by name.

A space that a first write asks for is `new`, and unlisted until that write commits. It has no files
until a thread `make`s them. Start-up removes the folders of spaces that are still new or already `dropped`,
and finishes a purge that was `erasing`. An `absent` space stands in for one that does not exist, in a read.
"""

import math
import shutil
import threading
import time
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path

import trio

from xm import wire
from xm.node.core.keyring import Keyring
from xm.node.core.registry import SPACES, Registry
from xm.store.journal.database import ConnectionPool
from xm.store.journal.ids import new_id
from xm.store.journal.space import JOURNAL, Space
from xm.store.journal.traces import TraceStore
from xm.store.search.files.vector_folder import erase_purged
from xm.store.write.purge import PURGED

DEFAULT = "default"
# With a space's id, the setting that lists what was purged from it. It outlives the journal, for restores.
PURGES = "purged "


def remember_purges(registry: Registry, space_id: str, ids: Iterable[str]) -> None:
    if known := {*ids, *(registry.setting(PURGES + space_id) or ())}:
        registry.set(PURGES + space_id, sorted(known))


# In seconds: the longest that an import in many batches takes between two of them.
_PAUSE_OF_AN_IMPORT = 15


class HeldSpace(Space):
    """A space with what the daemon tracks about it."""

    def __init__(self, folder: Path, name: str, state: str, spaces: "Spaces") -> None:
        super().__init__(folder, name, spaces.pool)
        self.state = state
        self._spaces = spaces
        self.has_files = state not in ("new", "absent")
        # If it holds captured conversation, the id of the space that this belongs to.
        self.captured_for: str | None = None
        self.write_turn = trio.Lock()
        # Since when each write of the owner's has waited for the turn, oldest first.
        self.owner_waits: list[float] = []
        # Set at the next write, and when the space is dropped or no longer shared.
        self.next_change = trio.Event()
        # Changes since the indexes were last warmed, and since embedding was last asked for.
        self.unindexed = self.unembedded = 0
        self.written_at = -math.inf
        self.has_narrow_copies = False
        # Whether it may hold proposals of a capability that was revoked.
        self.has_withdrawn = False
        # The link that last used each narrow view, by the view's fingerprint, oldest first.
        self.view_users: dict[str, str] = {}
        self._filling_until = 0.0

    def needs_upkeep(self) -> None:
        """Background work looks only at the spaces that have said so. Any thread may."""
        self._spaces.due.add(self.id)

    def expect_more_writes(self) -> None:
        """For a long import in many batches. Indexing beside it would slow it, and triple its memory."""
        self._filling_until = time.monotonic() + _PAUSE_OF_AN_IMPORT

    @property
    def is_being_filled(self) -> bool:
        return time.monotonic() < self._filling_until

    def announce_change(self) -> None:
        changed, self.next_change = self.next_change, trio.Event()
        changed.set()
        for listener in self._spaces.on_change:
            listener(self)

    def owner_has_waited(self) -> float:
        """Seconds. Any thread may ask."""
        return max((time.monotonic() - since for since in self.owner_waits[:1]), default=0)

    def note_narrow_copy(self, fingerprint: str, branch: str) -> None:
        self.has_narrow_copies = True
        self.view_users.pop(fingerprint, None)
        self.view_users[fingerprint] = branch
        self.needs_upkeep()


class Spaces:
    def __init__(self, home: Path, registry: Registry, keyring: Keyring) -> None:
        self._folder = home / SPACES
        self._blank, self._has_blank = home / wire.SCRATCH / "blank", False
        self._registry = registry
        self._keyring = keyring
        self.pool = ConnectionPool()
        # The ids of those that need upkeep.
        self.due: set[str] = set()
        self.on_change: list[Callable[[HeldSpace], None]] = []
        self._making = threading.Lock()
        self._by_name: dict[str, HeldSpace] = {}
        self._by_id: dict[str, HeldSpace] = {}
        self._conversations: dict[str, HeldSpace] = {}
        for id_, name, state, beside in registry.execute("SELECT id, name, state, captured_for FROM spaces"):
            space = HeldSpace(self._folder / id_, name, state, self)
            space.captured_for = beside
            if state == "erasing":
                self.finish_erasing(space)
            if space.state == "live":
                self._by_name[name] = self._by_id[id_] = space
                self._conversations |= {beside: space} if beside else {}
            else:
                self.erase(space)
        self.confirm(self.reserve(DEFAULT))

    def all(self) -> list[HeldSpace]:
        spaces = map(self._by_name.__getitem__, sorted(self._by_name))
        return [space for space in spaces if space.state == "live"]

    def of(self, ids: Iterable[str] | None) -> list[HeldSpace]:
        """The live spaces of a grant, with the conversation that was captured beside each. None means all."""
        if ids is None:
            return self.all()
        found = (each for id_ in ids for each in (self._by_id.get(id_), self._conversations.get(id_)))
        return sorted((each for each in found if each and each.state == "live"), key=lambda each: each.name)

    def conversations(self) -> list[HeldSpace]:
        return [space for space in self._conversations.values() if space.state == "live"]

    def named(self, name: str) -> HeldSpace | None:
        space = self._by_name.get(name)
        return space if space and space.state == "live" else None

    def with_id(self, id_: str) -> HeldSpace | None:
        return self._by_id.get(id_)

    def reserve(self, name: str) -> HeldSpace:
        """The space of that name, live or new."""
        if name not in self._by_name:
            space = HeldSpace(self._folder / new_id(), name, "new", self)
            self._by_name[name] = self._by_id[space.id] = space
        return self._by_name[name]

    def absent(self, name: str) -> HeldSpace:
        """All of these share one empty journal, which nothing writes."""
        return HeldSpace(self._blank, name, "absent", self)

    def reserve_unused(self, name: str) -> HeldSpace:
        """A new space, with a number after its name if that is taken."""
        names = (f"{name}-{number}" if number > 1 else name for number in count(1))
        return self.reserve(next(each for each in names if each not in self._by_name))

    def conversations_of(self, space: HeldSpace) -> HeldSpace | None:
        found = self._conversations.get(space.id)
        return found if found and found.state == "live" else None

    def reserve_conversations(self, space: HeldSpace) -> HeldSpace:
        """The space, live or new, for the conversation that is captured beside this one."""
        found = self._conversations.get(space.id)
        if found is None or found.state == "dropped":
            found = self._conversations[space.id] = self.reserve_unused(f"{space.name[:100]}.conversations")
            found.captured_for = space.id
        return found

    def make(self, space: HeldSpace) -> None:
        if space.has_files:
            return
        with self._making:
            if space.state == "absent":
                if not self._has_blank:
                    shutil.rmtree(space.folder, ignore_errors=True)
                    space.initialise()
                self._has_blank = space.has_files = True
            elif not space.has_files:
                self._registry.execute(
                    "INSERT OR IGNORE INTO spaces VALUES (?, ?, 'new', ?)",
                    space.id,
                    space.name,
                    space.captured_for,
                )
                shutil.rmtree(space.folder, ignore_errors=True)  # what an attempt on a full disk left
                space.initialise()
                space.has_files = True

    def confirm(self, space: HeldSpace) -> None:
        if space.state == "new":
            self.make(space)
            self._set_state(space, "live")

    def begin_erasing(self, space: HeldSpace) -> None:
        self._registry.execute("UPDATE spaces SET state = 'erasing' WHERE id = ?", space.id)

    def finish_erasing(self, space: HeldSpace) -> None:
        """Leave nothing of what a purge took out of the journal in any of the node's files."""
        with space.snapshot() as snapshot:
            remember_purges(self._registry, space.id, (id_ for (id_,) in snapshot.db.execute(PURGED)))
        space.compact()
        TraceStore(space).erase()
        erase_purged(space)
        self.pool.close()
        space.discard_derived()
        self._erase_unused_links()
        self._set_state(space, "live")

    async def drop(self, space: HeldSpace) -> None:
        """Make it unreachable for good. `erase` then removes its files."""
        await trio.to_thread.run_sync(self._set_state, space, "dropped")
        del self._by_name[space.name], self._by_id[space.id]
        await trio.to_thread.run_sync(self.confirm, self.reserve(DEFAULT))

    def erase(self, space: HeldSpace) -> None:
        self.pool.close()
        shutil.rmtree(space.folder, ignore_errors=True)
        self._erase_unused_links()
        self._registry.execute("DELETE FROM projects WHERE space = ?", space.id)
        self._registry.execute("DELETE FROM spaces WHERE id = ?", space.id)

    def _erase_unused_links(self) -> None:
        self._keyring.erase_unused(self._folder.glob(f"*/{JOURNAL}"))

    def _set_state(self, space: HeldSpace, state: str) -> None:
        self._registry.execute("UPDATE spaces SET state = ? WHERE id = ?", state, space.id)
        space.state = state
