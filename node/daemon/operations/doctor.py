"""The health of the home."""

from xm.node.core.call import Call
from xm.node.core.table import owner_operation
from xm.node.daemon.node import Node
from xm.types.daemon import CheckHome, Health


@owner_operation("doctor.check", changes=True)
async def check(call: Call, args: CheckHome, node: Node) -> Health:
    """Check the home's files, and mend those that can be made again."""
    from xm.node.daemon.doctor import Doctor  # only here, so that it does not slow the daemon's start

    return await Doctor(call, node, rebuild=bool(args["rebuild"])).run(
        [call.space()] if call.caller.space else call.spaces()
    )
