"""Passing on what only the node that a mirror follows can do, such as a purge or a migration."""

from contextlib import suppress

from xm.errors import Denied, Unreachable, XmError
from xm.node.core.call import Call
from xm.node.features.peers import following
from xm.node.features.peers.peering import Peering
from xm.store.journal.tentative import NeedsHome
from xm.store.read.serialize import Json

# These mean the same there. Others rest on something of this node's, such as an upload or a suggestion.
_PASSED = (
    *("undo", "node.purge", "bulk.purge", "forget", "schema.apply", "schema.rollback", "consolidate"),
    *("space.drop", "import"),
)
_SECONDS = 1_800


async def pass_home(
    peering: Peering, call: Call, refusal: NeedsHome, operation: str, arguments: Json
) -> Json:
    space = call.core.spaces.named(refusal.details["space"])
    mirror = space and peering.directory.mirrors.get(space.id)
    if not (space and mirror) or operation not in _PASSED or arguments.get("upload"):
        raise refusal
    if not call.capability.is_root:
        # The mirror's link may allow more than the caller's capability does.
        raise Denied(
            f"space '{space.name}' is a copy, and only the owner passes '{operation}' on to its home"
        )
    given = {name: value for name, value in arguments.items() if value is not None}
    given |= {"batch": refusal.details["batch"]} if "batch" in refusal.details else {}
    given |= {"name": mirror.source} if operation == "space.drop" else {}
    try:
        await following.sync(peering, mirror, call.caller.progress)
    except Unreachable as error:
        raise Unreachable(
            f"this needs a connection to the home node of space '{space.name}', and nothing was changed: "
            f"{error.message}"
        ) from None
    link = peering.directory.peer_of(mirror).link
    reply = await peering.network.call(link, operation, given, mirror.context, _SECONDS)
    call.notices += reply["notices"]
    if operation == "space.drop":
        await call.core.drop_space(space)
        call.notices.append("it is dropped on all your devices")
    elif not given.get("dry_run"):
        with suppress(XmError):  # it is done, and the copy follows when it can
            await following.sync(peering, mirror, call.caller.progress)
    return dict(reply["result"])
