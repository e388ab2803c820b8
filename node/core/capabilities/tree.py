"""The capabilities that this node has issued, and the check that each request passes.

The event loop checks and counts in memory, and `save` stores that later. `issue`, `revoke` and
`charge_keyring` wait for the disk, so the daemon calls them in a thread.
"""

import hmac
import json
import math
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import trio
from cachetools import TTLCache

from xm.errors import Conflict, Denied, InvalidInput, LimitExceeded, NotFound, XmError
from xm.node.core.capabilities.forgotten import SETTING, Forgotten
from xm.node.core.capabilities.grant import PERMISSIONS, Grant
from xm.node.core.capabilities.links import ID_BYTES, SECRET_BYTES, Token
from xm.node.core.registry import Registry
from xm.schemas.model import check_name
from xm.store.journal.ids import now
from xm.store.journal.marks import OWNER
from xm.store.read.scope import WHOLE, Scope
from xm.store.read.serialize import quoted

ROOT = OWNER
MAX_DEPTH = 16
MAX_DELEGATED = 1_000
# By how much the stored terms of a descendant may exceed those of its link, and those of all together.
MAX_ADDED_BYTES = 256 * 2**10
MAX_ADDED_BYTES_IN_ALL = 8 * 2**20
MAX_KEYRING_BYTES = 8 * 2**20
_DRAFTS, _DRAFT_SECONDS = 100, 3600


@dataclass(eq=False)
class Capability:
    id: str
    name: str | None
    grant: Grant
    parent: "Capability | None" = field(default=None, repr=False)
    creator: "Capability | None" = field(default=None, repr=False)
    created_at: int = 0
    ended: str | None = None
    secret: bytes = field(default=b"", repr=False)
    budget: int = 0
    used_at: int | None = None
    budgets_set: int = 0
    # A token bucket, kept as the time at which it will be full again.
    refilled_at: float = 0
    terms_bytes: int = 0

    @cached_property
    def chain(self) -> tuple["Capability", ...]:
        """Itself, then its ancestors, without the root."""
        return (self, *self.parent.chain) if self.parent else ()

    @property
    def is_root(self) -> bool:
        return self.parent is None

    @property
    def awaits_claim(self) -> bool:
        return self.grant.claim and self.grant.holder is None

    @property
    def is_revoked(self) -> bool:
        """Whether it, or an ancestor, ended in another way than by expiring."""
        return any(link.ended not in (None, "expired") for link in self.chain)

    @property
    def branch(self) -> str:
        """The link that the owner made and this descends from. Its holders share one set of quotas."""
        return self.chain[-1].id if self.chain else ROOT

    @property
    def budget_left(self) -> float:
        """The model tokens that it may still spend, which every ancestor must have too."""
        return min((link.budget for link in self.chain), default=math.inf)

    def manages(self, other: "Capability") -> bool:
        """Whether `other` was made with this capability, or with one that it manages."""
        return other.creator is not None and (other.creator is self or self.manages(other.creator))

    def name_for(self, viewer: "Capability") -> str | None:
        """A name that a holder chose is shown after that of the link it was chosen under."""
        if self.name is None or self is viewer or self.creator in (None, viewer):
            return self.name
        assert self.creator is not None
        return f"{self.creator.name_for(viewer) or self.creator.id}/{self.name}"


class CapabilityTree:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self.root = Capability(ROOT, ROOT, Grant(frozenset(PERMISSIONS), None, WHOLE))
        self._by_id = {ROOT: self.root}
        # Terms that their maker is still looking at. They have no secret, so no link can lead to one.
        self.drafts: TTLCache[str, Capability] = TTLCache(_DRAFTS, _DRAFT_SECONDS)
        self._unsaved: set[Capability] = set()
        self._saving = trio.Lock()
        self._issuing = threading.Lock()
        rows = registry.execute(
            """SELECT id, parent, creator, name, secret, terms, created_at, ended, budget, used_at,
                      refilled_at FROM capabilities ORDER BY rowid"""
        )
        for id_, parent, creator, name, secret, terms, created_at, ended, budget, used_at, refilled in rows:
            try:
                grant = Grant.from_json(json.loads(terms))
            except (ValueError, KeyError, TypeError):
                grant, ended = Grant(frozenset(), (), Scope(types=frozenset())), ended or "unsupported"
            above = self._by_id[parent], self._by_id[creator]
            self._by_id[id_] = loaded = Capability(
                id_, name, grant, *above, created_at, ended, secret, budget, used_at, terms_bytes=len(terms)
            )
            if grant.rate:
                # A clock that was set back costs one period at most.
                loaded.refilled_at = time.monotonic() + min((refilled - now()) / 1e6, grant.rate.seconds)

    def get(self, id_: str) -> Capability | None:
        return self._by_id.get(id_)

    def managed_by(self, holder: Capability) -> Iterator[Capability]:
        return filter(holder.manages, list(self._by_id.values()))

    def status(self, capability: Capability) -> str:
        for link in capability.chain:
            if link.ended:
                return link.ended
        # No ancestor expires sooner.
        if capability.grant.expires_at is not None and capability.grant.expires_at <= now():
            # Stored, so that setting the clock back revives nothing.
            for link in capability.chain:
                if link.grant.expires_at is not None and link.grant.expires_at <= now():
                    link.ended = link.ended or "expired"
                    self._unsaved.add(link)
            return "expired"
        return "active"

    def has_ended(self, id_: str) -> bool:
        capability = self._by_id.get(id_) or self.drafts.get(id_)
        return capability is None or self.status(capability) != "active"

    def check(self, capability: Capability, node: str) -> None:
        """Refuse unless the whole chain stands and `node` may use it."""
        if (status := self.status(capability)) != "active":
            reason = {"revoked": "was revoked", "expired": "has expired"}
            raise Denied(f"capability {reason.get(status, 'has a restriction that this xm does not know')}")
        if capability.grant.holder not in (None, node):
            how = "was claimed by another node" if capability.grant.claim else "is bound to another holder"
            raise Denied(f"capability {how}")

    def claim(self, capability: Capability, node: str) -> bool:
        """Whether this made `node` its holder. That is stored before it counts."""
        if not capability.awaits_claim or self.status(capability) != "active":
            return False
        self.set_terms(capability, replace(capability.grant, holder=node, claimed_at=now()))
        return True

    def set_terms(self, capability: Capability, grant: Grant) -> None:
        try:
            sql = "UPDATE capabilities SET terms = ? WHERE id = ?"
            self._registry.execute(sql, json.dumps(grant.to_json()), capability.id)
        except sqlite3.Error:
            raise XmError("the node could not store the claim; try again later") from None
        capability.grant = grant

    def charge(self, capability: Capability) -> None:
        """Count one request against every rate in the chain, or against none."""
        limited = [(link, link.grant.rate) for link in capability.chain if link.grant.rate]
        moment = time.monotonic()
        after = [max(link.refilled_at, moment) + rate.seconds / rate.requests for link, rate in limited]
        for (_, rate), refilled_at in zip(limited, after, strict=True):
            if (wait := refilled_at - moment - rate.seconds) > 1e-6:
                raise LimitExceeded(
                    f"capability is past its rate limit of {rate}; try again shortly",
                    retry_after=round(wait, 3),
                )
        for (link, _), refilled_at in zip(limited, after, strict=True):
            link.refilled_at = refilled_at
            self._unsaved.add(link)

    def charge_keyring(self, capability: Capability, size: int) -> None:
        """Count links that a holder's write adds to the keyring."""
        if capability.is_root or not size:
            return
        with self._registry.transaction() as db:
            charged = db.execute(
                "UPDATE capabilities SET keyring_bytes = keyring_bytes + ?2 "
                "WHERE id = ?1 AND keyring_bytes + ?2 <= ?3",
                (capability.branch, size, MAX_KEYRING_BYTES),
            ).rowcount
        if not charged:
            raise LimitExceeded(
                f"the holders of a share link store at most {MAX_KEYRING_BYTES >> 20} MiB "
                "of other share links; ask the owner for a new one"
            )

    def note_use(self, capability: Capability) -> None:
        if not capability.is_root:
            capability.used_at = now()
            self._unsaved.add(capability)

    async def save(self) -> None:
        """Store the uses, rates, budgets and ends that have changed in memory. Raises sqlite3.Error."""
        with trio.CancelScope(shield=True):
            async with self._saving:
                if changed := list(self._unsaved):
                    self._unsaved.difference_update(changed)
                    try:
                        await trio.to_thread.run_sync(self._store, changed)
                    except sqlite3.Error:
                        self._unsaved.update(changed)
                        raise

    async def save_pending(self) -> None:
        """As `save`, but what a full disk refuses waits for the next time."""
        with suppress(sqlite3.Error):
            await self.save()

    def _store(self, changed: list[Capability]) -> None:
        with self._registry.transaction() as db:
            # Read under the registry's lock, so that an older state never overwrites a newer one.
            offset = now() - int(time.monotonic() * 1e6)
            db.executemany(
                """UPDATE capabilities SET used_at = ?, budget = ?, refilled_at = ?,
                          ended = coalesce(nullif(?, 'unsupported'), ended) WHERE id = ?""",
                [
                    (each.used_at, each.budget, int(each.refilled_at * 1e6) + offset, each.ended, each.id)
                    for each in changed
                ],
            )

    def spend(self, capability: Capability, tokens: int) -> Callable[[int], None]:
        """Returns the way to give some back, which passes over any budget that was set anew meanwhile.

        Like `set_budget`, it is durable after the next `save`.
        """
        paid = [(link, link.budgets_set) for link in capability.chain]

        def refund(unused: int) -> None:
            for link, budgets_set in paid:
                if link.budgets_set == budgets_set:
                    link.budget += unused
                    self._unsaved.add(link)

        refund(-tokens)
        return refund

    def set_budget(self, capability: Capability, tokens: int) -> None:
        capability.budgets_set += 1
        capability.budget = tokens
        self._unsaved.add(capability)

    def redeem(self, token: Token, node_id: str) -> Capability:
        capability = self._by_id.get(token.capability)
        if (
            token.issuer != node_id
            or not capability
            or not hmac.compare_digest(capability.secret, token.secret)
        ):
            raise Denied("this node does not know that share link")
        return capability

    def find(self, holder: Capability, ref: str, *, any_level: bool = False) -> Capability:
        """By id or name, among what `holder` manages. `any_level` also tries names that others chose."""
        if ref == holder.id:
            return holder
        if (capability := self._by_id.get(ref)) and holder.manages(capability):
            return capability
        managed = list(self.managed_by(holder))
        found = [each for each in managed if each.name_for(holder) == ref]
        if not found and ref == holder.name:
            return holder
        if not found and any_level:
            found = [each for each in managed if each.name == ref]
        if not found:
            if ref == ROOT:
                raise Denied("capability does not cover root-cap")
            raise NotFound(f"no capability {quoted(ref)}; see 'xm cap list'")
        # A name can be used again once its capability has ended.
        active = [each for each in found if self.status(each) == "active"]
        if len(active) > 1:
            ids = ", ".join(each.id for each in active[:10])
            raise Conflict(f"{quoted(ref)} is ambiguous; use one of these ids: {ids}")
        return (active or found)[-1]

    def draft(self, parent: Capability, creator: Capability, name: str | None, grant: Grant) -> Capability:
        name = name and self._free_name(creator, name)
        made = Capability(os.urandom(ID_BYTES).hex(), name, grant, parent, creator, now())
        self.drafts[made.id] = made
        return made

    def draft_of(self, creator: Capability, id_: str) -> Capability | None:
        found = self.drafts.get(id_)
        return found if found and found.creator is creator else None

    def issue(
        self,
        parent: Capability,
        creator: Capability,
        name: str | None,
        grant: Grant,
        proposers: Callable[[], Collection[str]] = tuple,
    ) -> Capability:
        """`proposers` gives the ids of the capabilities whose proposals wait, if room has to be made."""
        if len(parent.chain) >= MAX_DEPTH:
            raise LimitExceeded(f"a chain of capabilities is at most {MAX_DEPTH} deep")
        terms, id_ = json.dumps(grant.to_json()), os.urandom(ID_BYTES).hex()
        with self._issuing:
            if name is not None:
                name = self._free_name(creator, name)
            made = Capability(
                id_,
                name,
                grant,
                parent,
                creator,
                now(),
                None,
                os.urandom(SECRET_BYTES),
                terms_bytes=len(terms),
            )
            if not creator.is_root:
                self._make_room(made, proposers)
            if parent.id not in self._by_id:
                raise Denied("capability was revoked or has expired")
            self._registry.execute(
                """INSERT INTO capabilities (id, parent, creator, name, secret, terms, created_at, budget)
                   VALUES (?, ?, ?, ?, ?, ?, ?, 0)""",
                *(id_, parent.id, creator.id, name, made.secret, terms, made.created_at),
            )
            self._by_id[id_] = made
        return made

    def revoke(self, capability: Capability) -> None:
        """It stops working at once, even if that cannot be stored yet."""
        if capability.is_root:
            raise Denied("root-cap cannot be revoked")
        capability.ended = "revoked"
        try:
            self._store([capability])
        except sqlite3.Error as problem:
            self._unsaved.add(capability)
            raise XmError(
                f"the node's storage failed: {problem}; the capability is refused until the daemon stops, "
                "and for good once there is room to store that"
            ) from None

    def _free_name(self, creator: Capability, name: str) -> str:
        name = check_name(name, "capability")
        if "/" in name or name == ROOT or (name in self._by_id and creator.manages(self._by_id[name])):
            raise InvalidInput("a capability's name cannot hold '/', or be root-cap or an id")
        for each in list(self._by_id.values()):
            if each.creator is creator and each.name == name and self.status(each) == "active":
                raise Conflict(f"a capability named {quoted(name)} exists; revoke it or choose another name")
        return name

    def _make_room(self, made: Capability, proposers: Callable[[], Collection[str]]) -> None:
        """Holders cannot grow the table without end. Forgetting an ended capability leaves it denied."""
        if _added_bytes(made) > MAX_ADDED_BYTES:
            raise LimitExceeded(
                f"a capability adds at most {MAX_ADDED_BYTES >> 10} KiB to the terms of its share link; "
                "name fewer fields, or narrow it with --type first"
            )
        link = made.chain[-1]
        family = [each for each in self._by_id.values() if link in each.chain[1:]]
        if _excess([*family, made]) is None:
            return
        ended = {each for each in family if self.status(each) != "active"}
        # Expiry does not withdraw a proposal, and reviewing one needs its author's terms.
        for id_ in proposers() if ended else ():
            if (author := self._by_id.get(id_)) and not author.is_revoked:
                ended.difference_update(author.chain)
        if ended:
            self._forget(link, ended)
        if problem := _excess([*(each for each in family if each not in ended), made]):
            raise LimitExceeded(f"{problem}; revoke some")

    def _forget(self, link: Capability, ended: set[Capability]) -> None:
        forgotten = Forgotten(self._registry.setting(SETTING))
        for each in ended:
            forgotten.add(link.id, each.created_at, "revoked" if each.is_revoked else "expired")
        # First, so that no crash leaves a capability forgotten without a trace.
        self._registry.set(SETTING, forgotten.marks)
        ids = [each.id for each in ended]
        self._registry.execute(
            "DELETE FROM capabilities WHERE id IN (SELECT value FROM json_each(?))", json.dumps(ids)
        )
        for id_ in ids:
            del self._by_id[id_]


def _added_bytes(descendant: Capability) -> int:
    return max(0, descendant.terms_bytes - descendant.chain[-1].terms_bytes)


def _excess(family: list[Capability]) -> str | None:
    """The limit that these descendants of one link would pass."""
    if len(family) > MAX_DELEGATED:
        return f"a share link has at most {MAX_DELEGATED:,} descendants"
    if sum(map(_added_bytes, family)) > MAX_ADDED_BYTES_IN_ALL:
        return f"a share link's descendants add at most {MAX_ADDED_BYTES_IN_ALL >> 20} MiB to its terms"
    return None
