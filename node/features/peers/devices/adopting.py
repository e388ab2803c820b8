"""On a device: making each of its spaces a copy of one on the home node, and its own again."""

from contextlib import suppress
from functools import partial
from typing import cast

from xm.errors import Conflict, InvalidInput
from xm.node.core.call import Call
from xm.node.core.capabilities.links import Link
from xm.node.core.shares import in_spare_thread
from xm.node.core.spaces import HeldSpace
from xm.node.features.peers import following, sending
from xm.node.features.peers.directory import HOME, Mirror
from xm.node.features.peers.network import Network
from xm.node.features.peers.peering import Peering
from xm.schemas.document import to_document
from xm.store.journal.entity import encode
from xm.store.journal.snapshot import Snapshot
from xm.store.mirror.journal_feed import read_page
from xm.store.outbox import joining
from xm.types.peers import HomeSpace, Offered


async def hand_over(
    peering: Peering, link: Link, space: HeldSpace, beside: str | None, taken: set[str]
) -> Mirror:
    """A space that the home node lacks goes there as it is. Any other is merged, write by write."""
    core, call = peering.core, peering.call_in(space)
    ask = partial(sending.call_patiently, peering.network, link)
    keys = core.projects.shared_keys(space)
    offer = {"name": space.name, "keys": keys, "beside": beside, "taken": sorted(taken)[:1_000]}
    there = cast(Offered, await ask("device.offer", offer, {}))
    mirror, sent_up_to, shares_schema = _mirror_of(space, there), 0, False
    if await call.consult(joining.holds_anything):
        sent_up_to = await _seed(peering, link, space, mirror) if there["empty"] else 0
        shares_schema = await has_our_schema(call, peering.network, link, there["name"])
        if not shares_schema:
            await _merge_schema(peering, link, space, mirror)
    await call.transact(
        lambda tx: joining.become_copy(tx, sent_up_to, shares_schema=shares_schema),
        mirror=True,
        then=lambda: peering.directory.save_mirror(mirror),
    )
    await core.projects.learn(space, there["keys"])
    return mirror


async def _seed(peering: Peering, link: Link, space: HeldSpace, mirror: Mirror) -> int:
    """Returns the last batch that the home node now has, or 0 if another device has come first."""
    call, cursor, upload = peering.call_in(space), None, None

    def page(snapshot: Snapshot, start: str | None) -> tuple[str, str, bool, int]:
        items, cursor, more = read_page(snapshot, start)
        if start and items[:1] == [{"op": "reset"}]:
            raise Conflict(f"space '{space.name}' was purged or migrated while it was sent")
        return "".join(f"{encode(item)}\n" for item in items), cursor, more, snapshot.seq

    while True:
        text, cursor, more, seq = await call.consult(partial(page, start=cursor))
        if not more:
            arguments = {"text": text, "upload": upload, "space_id": mirror.home_space}
            result = await sending.call_patiently(
                peering.network, link, "device.seed", arguments, mirror.context
            )
            return seq if result["seeded"] else 0
        upload = await sending.upload_piece(peering.network, link, mirror.context, upload, text)


async def has_our_schema(call: Call, network: Network, link: Link, name_there: str) -> bool:
    """Whether the home node's space has the last schema change of the call's, from an earlier sync."""
    _, batch = await call.consult(joining.last_schema_change)
    cursor = None
    while batch:
        page = await sending.call_patiently(
            network, link, "schema.history", {"cursor": cursor}, {"space": name_there}
        )
        if any(each["batch"] == batch for each in page["items"]):
            return True
        if not (cursor := page["next"]):
            break
    return False


async def _merge_schema(peering: Peering, link: Link, space: HeldSpace, mirror: Mirror) -> None:
    """The home node gains the types that only this device declares, if its records fit them."""
    ours = await peering.call_in(space).consult(lambda snapshot: to_document(snapshot.catalog.schema))
    if not ours.get("objects"):
        return
    ask = partial(sending.call_patiently, peering.network, link, context=mirror.context)
    theirs = await ask("schema.show", {})
    both = {part: ours.get(part, {}) | theirs.get(part, {}) for part in ("objects", "relations")}
    if any(both[part] != theirs.get(part, {}) for part in both):
        about = {name: theirs[name] for name in ("title", "description") if name in theirs}
        with suppress(InvalidInput, Conflict):  # the records then go free-form, or by the home's types
            await ask("schema.apply", {"text": encode(ours | about | both), "filename": "schema.json"})


async def copy_of(peering: Peering, there: HomeSpace, beside: HeldSpace | None) -> Mirror:
    """A new space here for one of the home node's."""
    core = peering.core
    space = core.spaces.reserve_conversations(beside) if beside else core.spaces.reserve(there["name"])
    if space.state == "live" or space.write_turn.locked():
        if beside:
            raise Conflict(f"space '{space.name}' is being written")
        space = core.spaces.reserve_unused(there["name"])
    mirror = _mirror_of(space, there)
    async with space.write_turn:
        peering.directory.save_mirror(mirror)
        await in_spare_thread(lambda: core.spaces.confirm(space))
    return mirror


def _mirror_of(space: HeldSpace, there: HomeSpace) -> Mirror:
    return Mirror(space.id, HOME, there["name"], writable=True, home_space=there["id"])


async def release(peering: Peering, mirror: Mirror) -> None:
    """It becomes an ordinary space, with all that it holds."""
    if space := peering.core.spaces.with_id(mirror.space):
        async with mirror.turn:
            mirror.ended = "it is an ordinary space now"
            await peering.call_in(space).transact(
                joining.become_own, mirror=True, then=lambda: peering.directory.remove_mirror(space.id)
            )


async def follow_drop(peering: Peering, mirror: Mirror) -> None:
    """The home node has dropped it. Only what was written here and never sent is kept, and set aside."""
    if (space := peering.core.spaces.with_id(mirror.space)) is None:
        return
    async with mirror.turn:
        await peering.call_in(space).transact(joining.forget_home, mirror=True)
        await following.give_up(peering, mirror, space, "its space was dropped")
    if mirror.outbox.set_aside:
        await release(peering, mirror)
    else:
        await peering.core.drop_space(space)
