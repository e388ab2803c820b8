"""What the holder of a relay's grant may do."""

from xm.errors import Denied
from xm.node.core.access import Access
from xm.node.core.table import operation
from xm.types.common import NoArguments
from xm.types.daemon import Registered


@operation("relay.register", "relay")
async def register(access: Access, args: NoArguments) -> Registered:
    """Whether the caller may wait at this node's relay. The relay asks this for each node that registers."""
    if access.grant.holder != access.caller_node_id:
        raise Denied("a relay's grant must be bound to one node; make one with 'xm relay grant NAME'")
    return {"node": access.caller_node_id}
