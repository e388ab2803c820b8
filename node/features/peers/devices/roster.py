"""On the home node: its devices, and which spaces have changed since each last asked."""

import math
import os
from dataclasses import dataclass, replace

import trio

from xm.errors import Conflict, Denied, InvalidInput, LimitExceeded, NotFound
from xm.node.core.capabilities.grant import PERMISSIONS, Grant
from xm.node.core.capabilities.tree import Capability
from xm.node.core.core import Core
from xm.node.core.spaces import HeldSpace
from xm.node.features.peers.directory import HOME
from xm.schemas.model import check_name
from xm.schemas.times import format_time
from xm.store.journal.ids import now
from xm.store.read.scope import WHOLE
from xm.store.read.serialize import quoted
from xm.types.peers import Device

MAX_DEVICES = 32
INVITATION_MINUTES = 15
_DEVICE_PERMISSIONS = frozenset(PERMISSIONS) - {"peers", "relay", "reshare"}
_DROPPED, _LEFT_OUT, _OWN_NODES = "dropped spaces", "spaces left out", "own nodes"
# A device asks again at once, so it is away if it has not for this long.
_BETWEEN_REQUESTS = 2


@dataclass(eq=False)
class Member:
    capability: Capability
    name: str
    joined_at: int | None = None
    waiting: int = 0
    set_aside: int = 0
    # The last change that it is known to hold.
    holds: int = -1
    # How many of its requests are open, and when the last one ended, on trio's clock.
    asking: int = 0
    asked_at: float = -math.inf

    @property
    def is_connected(self) -> bool:
        return self.asking > 0 or trio.current_time() - self.asked_at < _BETWEEN_REQUESTS


class Roster:
    def __init__(self, core: Core) -> None:
        self._core, self._registry, tree = core, core.registry, core.capabilities
        self._members = {
            id_: Member(capability, *row)
            for id_, *row in self._registry.execute("SELECT * FROM devices")
            if (capability := tree.get(id_))
        }
        self.left_out: set[str] = {*(self._registry.setting(_LEFT_OUT) or ())}
        self.own_nodes: dict[str, str] = self._registry.setting(_OWN_NODES) or {}
        core.device_capabilities, core.left_out, core.own_nodes = (
            self._members.keys(),
            self.left_out,
            self.own_nodes,
        )
        # Changes are numbered within one run of the daemon. A device behind `_all_since` gets all spaces.
        self._run, self.last, self._all_since = os.urandom(8).hex(), 0, 0
        self._changed: dict[str, int] = {}
        self.next_change, self.next_report = trio.Event(), trio.Event()
        core.spaces.on_change.append(self._note_change)
        core.on_space_dropped.append(self._note_drop)

    def members(self) -> list[Member]:
        return [
            each
            for each in self._members.values()
            if self._core.capabilities.status(each.capability) == "active"
        ]

    def member_for(self, capability: Capability) -> Member:
        if (member := self._members.get(capability.id)) is None:
            raise Denied("capability is not a device's; make one with 'xm device invite NAME'")
        return member

    def named(self, name: str) -> Member:
        if not (found := [each for each in self.members() if each.name == name.strip()]):
            raise NotFound(f"no device {quoted(name)}; see 'xm device list'")
        return found[0]

    def invite(self, name: str) -> Member:
        """An invitation of that name that nobody has used is replaced."""
        tree, name = self._core.capabilities, check_name(name, "device")
        if name == HOME:
            raise InvalidInput(f"'{HOME}' is the name of this node; choose another")
        for each in (each for each in self.members() if each.name == name):
            if each.joined_at:
                raise Conflict(f"device '{name}' has joined already; remove it first, or choose another name")
            tree.revoke(each.capability)
        if len(self.members()) >= MAX_DEVICES:
            raise LimitExceeded(f"a home node has at most {MAX_DEVICES} devices; remove some")
        terms = Grant(_DEVICE_PERMISSIONS, None, WHOLE, now() + INVITATION_MINUTES * 60_000_000, claim=True)
        member = Member(tree.issue(tree.root, tree.root, f"device {name}".replace("/", "-"), terms), name)
        self.save(member)
        return member

    def pair(self, member: Member, node: str) -> None:
        """The invitation, which that node has claimed, becomes its lasting capability."""
        if node == self._core.id:
            raise InvalidInput("this node made that invitation; run 'xm device join' on the other machine")
        if member.joined_at is None:
            member.joined_at = now()
            self.note_nodes({self._core.id: HOME, node: member.name})
            self._core.capabilities.set_terms(
                member.capability, replace(member.capability.grant, expires_at=None)
            )
            self.save(member)
            self.announce()

    def save(self, m: Member) -> None:
        row = (m.capability.id, m.name, m.joined_at, m.waiting, m.set_aside)
        self._registry.execute("INSERT OR REPLACE INTO devices VALUES (?, ?, ?, ?, ?)", *row)
        self._members[m.capability.id] = m

    def note_nodes(self, names: dict[str, str]) -> None:
        if not names.items() <= self.own_nodes.items():
            self.own_nodes.update(names)
            self._registry.set(_OWN_NODES, self.own_nodes)

    def leave_out(self, names: list[str], *, undo: bool = False) -> None:
        checked = {check_name(name, "space") for name in names}
        (self.left_out.difference_update if undo else self.left_out.update)(checked)
        self._registry.set(_LEFT_OUT, sorted(self.left_out))
        self.announce(everything=True)

    @property
    def dropped(self) -> list[str]:
        """The ids of the spaces that were dropped on purpose. One that is merely missing is not erased."""
        return list(self._registry.setting(_DROPPED) or ())

    def _note_drop(self, space: HeldSpace) -> None:
        if self.members():
            self._registry.set(_DROPPED, [*self.dropped, space.id])
            self.announce(everything=True)

    def _note_change(self, space: HeldSpace) -> None:
        if self._members:
            self.announce()
            self._changed.pop(space.id, None)
            self._changed[space.id] = self.last

    def announce(self, *, everything: bool = False) -> None:
        self.last += 1
        self._all_since = self.last if everything else self._all_since
        changed, self.next_change = self.next_change, trio.Event()
        changed.set()

    @property
    def cursor(self) -> str:
        return f"{self._run} {self.last}"

    def number_of(self, cursor: str | None) -> int:
        run, _, number = (cursor or "").partition(" ")
        return (
            min(int(number), self.last) if run == self._run and number.isascii() and number.isdigit() else -1
        )

    def changed_since(self, number: int) -> list[str] | None:
        """The ids of those spaces, or None for all."""
        if number < self._all_since:
            return None
        ids = []
        for id_, changed in reversed(self._changed.items()):
            if changed <= number:
                break
            ids.append(id_)
        return ids[::-1]

    def report(self, member: Member, number: int, waiting: int, set_aside: int) -> None:
        member.holds = number
        if (waiting, set_aside) != (member.waiting, member.set_aside):
            member.waiting, member.set_aside = waiting, set_aside
            self.save(member)
        reported, self.next_report = self.next_report, trio.Event()
        reported.set()

    def describe(self) -> list[Device]:
        def one(member: Member) -> Device:
            seen_at = now() if member.is_connected else member.capability.used_at
            return {
                "name": member.name,
                "node": member.capability.grant.holder,
                "role": "device",
                "state": "invited"
                if not member.joined_at
                else "connected"
                if member.is_connected
                else "away",
                "seen_at": format_time(seen_at) if seen_at else None,
                "waiting": member.waiting,
                "set_aside": member.set_aside,
            }

        return list(map(one, self.members()))
