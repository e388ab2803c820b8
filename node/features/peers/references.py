"""Records on peers, which users name as `PEER:REF`."""

from dataclasses import dataclass
from itertools import islice

import trio

from xm.errors import NotFound, XmError
from xm.node.core.access import Access
from xm.node.features.peers.asking import call_peer, labelled
from xm.store.journal.entity import Entity
from xm.store.journal.ids import ID, IRI_PREFIX
from xm.store.read.lookup import matches
from xm.store.read.serialize import Json
from xm.store.read.view import View
from xm.store.write.changes import Change, Link, Unlink

_SECONDS = 10
MAX_FOLLOWED = 100


@dataclass(frozen=True)
class Remote:
    node: str
    id: str


async def locate(access: Access, ref: str) -> Remote | None:
    """None if `ref` names nothing on a peer. A local record of that very name comes first."""
    if not (access.caller.local and access.permits("peers")):
        return None
    name, colon, rest = ref.partition(":")
    if not colon or ref.startswith(IRI_PREFIX) or (peer := access.node.directory.peers.get(name)) is None:
        return None
    id_ = rest.strip().removeprefix(IRI_PREFIX)

    def known(view: View) -> tuple[bool, bool]:
        reference = view.get(id_) if ID.fullmatch(id_) else None
        return any(matches(view, ref, None)), reference is not None and reference.fields == {
            "node": peer.node
        }

    is_local, is_referred_to = await access.read(known, space=access.space(create=True))
    if is_local or is_referred_to:
        return None if is_local else Remote(peer.node, id_)
    try:
        record, _ = labelled(peer, await call_peer(access, peer, "node.get", {"ref": rest}, _SECONDS))
    except XmError as error:
        raise error.within(f"peer '{peer.name}'") from None
    return Remote(peer.node, record.id)


async def local_name(access: Access, ref: str) -> str:
    """What names the record, or the reference to it, in the caller's space."""
    return remote.id if (remote := await locate(access, ref)) else ref


async def with_references(access: Access, changes: list[Change]) -> tuple[list[Change], list[Remote]]:
    """The changes with an id for each `PEER:REF` among their roles, and the references that links need."""
    if not access.node.directory.peers:
        return changes, []
    found: dict[str, Remote | None] = {}
    needed: dict[Remote, None] = {}
    rewritten: list[Change] = []
    for change in changes:
        if isinstance(change, Link | Unlink):
            roles = dict(change.roles)
            for role, ref in roles.items():
                if isinstance(ref, str) and ref not in found:
                    found[ref] = await locate(access, ref)
                if isinstance(ref, str) and (remote := found[ref]):
                    roles[role] = remote.id
                    needed |= {remote: None} if isinstance(change, Link) else {}
            change = change.model_copy(update={"roles": roles})
        rewritten.append(change)
    return rewritten, list(needed)


async def fetch(access: Access, remote: Remote) -> Json:
    """The record, through whichever of the links to its node covers it."""
    failure: XmError = NotFound(f"no peer is the node {remote.node}; add a link to it with 'xm peer add'")
    for peer in access.node.directory.on_node(remote.node):
        try:
            _, record = labelled(
                peer, await call_peer(access, peer, "node.get", {"ref": remote.id}, _SECONDS)
            )
        except XmError as error:
            failure = error.within(f"peer '{peer.name}'")
        else:
            if record["id"] == remote.id:
                return record
    raise failure


def referred_to(view: View, record: Entity) -> list[tuple[str, Remote]]:
    """The records on peers that a record is linked with, each with the type of the link."""
    ends = (
        (view.catalog.types.name_of(link.type), Remote(end.fields["node"], end.id))
        for link in view.links_of(record)
        for id_ in link.fields.values()
        if (end := view.get(id_)) and end.kind == "reference" and "node" in end.fields
    )
    return list(islice(ends, MAX_FOLLOWED))


async def follow(access: Access, references: list[tuple[str, Remote]]) -> list[Json]:
    items = [{"type": type_, **vars(remote), "record": None, "error": None} for type_, remote in references]

    async def fill(item: Json, remote: Remote) -> None:
        try:
            item["record"] = await fetch(access, remote)
        except XmError as error:
            item["error"] = {"code": error.code, "message": error.message}

    async with trio.open_nursery() as nursery:
        for item, (_, remote) in zip(items, references, strict=True):
            nursery.start_soon(fill, item, remote)
    return items
