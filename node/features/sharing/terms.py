"""The terms of a child capability, which never exceed its parent's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from xm.captp import public_key_of
from xm.errors import Denied, InvalidInput, refusal
from xm.node.core.capabilities.grant import Grant, Rate, parse_permissions
from xm.node.features.sharing.narrowing import Notify, Wishes
from xm.schemas.times import format_time, parse_duration
from xm.store.journal.ids import now


@dataclass(frozen=True)
class Terms:
    """As the caller wrote them. None keeps the parent's."""

    permissions: Sequence[str] | None
    ttl: str | None
    holder: str | None
    rate: str | None
    all_spaces: bool
    scope: Wishes
    join: Sequence[str] | None
    claim: bool


def narrowed_grant(parent: Grant, terms: Terms, notify: Notify) -> Grant:
    """With the parent's spaces and scope, since narrowing those takes a view."""
    wanted = parent.permissions if terms.permissions is None else parse_permissions(terms.permissions)
    if excess := wanted - parent.permissions:
        raise Denied(f"{refusal(min(excess)).message}, so neither can its child")
    if terms.claim and terms.holder is not None:
        raise InvalidInput("give --claim or --holder, not both")
    if terms.claim and parent.holder is not None and "reshare" not in parent.permissions:
        raise Denied(f"{refusal('reshare').message}, so its child stays bound to the same holder")
    holder = None if terms.claim else _holder(parent, terms.holder)
    return replace(
        parent,
        permissions=wanted,
        holder=holder,
        claim=holder is None and (terms.claim or parent.claim),
        claimed_at=None,
        expires_at=_expiry(parent, terms.ttl, notify),
        rate=None if terms.rate is None else Rate.parse(terms.rate),
    )


def _expiry(parent: Grant, ttl: str | None, notify: Notify) -> int | None:
    if ttl is None:
        return parent.expires_at
    wanted = now() + int(parse_duration(ttl) * 1e6)
    if parent.expires_at is not None and parent.expires_at < wanted:
        notify(f"it expires with its parent, at {format_time(parent.expires_at)}")
        return parent.expires_at
    return wanted


def _holder(parent: Grant, holder: str | None) -> str | None:
    if holder is None:
        return parent.holder
    holder = holder.strip().lower()
    try:
        public_key_of(holder)
    except ValueError:
        raise InvalidInput("--holder takes a node id, which 'xm daemon status' prints on that node") from None
    if parent.holder not in (None, holder) and "reshare" not in parent.permissions:
        raise Denied(f"{refusal('reshare').message}, so its child stays bound to the same holder")
    return holder
