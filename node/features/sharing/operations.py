"""Making, showing and revoking capabilities, and the log of their use."""

from xm.errors import InvalidInput
from xm.node.core.access import Access
from xm.node.core.common import paging
from xm.node.core.table import ANY_HOLDER, operation
from xm.node.features.sharing.managing import Capabilities
from xm.node.features.sharing.narrowing import Wishes
from xm.node.features.sharing.terms import Terms
from xm.types.common import Page, Paged
from xm.types.sharing import (
    Attenuate,
    AuditEntry,
    AuditFilter,
    Budget,
    Capability,
    CapabilityRef,
    Exported,
    ExportLink,
    Inspect,
    Inspected,
    Shared,
)


@operation("cap.attenuate", ANY_HOLDER, changes=True)
async def attenuate(access: Access, args: Attenuate, capabilities: Capabilities) -> Shared | Capability:
    """A child of the caller's capability, or of one that it made. Anyone may pass on less than they have."""
    wishes = Wishes(args["types"], args["records"], args["fields"], args["hide"], args["memory_types"])
    terms = Terms(
        args["permissions"],
        args["ttl"],
        args["holder"],
        args["rate"],
        bool(args["all_spaces"]),
        wishes,
        args["join"],
        bool(args["claim"]),
    )
    if args["draft"] and args["model_budget"]:
        raise InvalidInput("a draft has no model budget; set one once it is confirmed")
    id_ = await capabilities.issue(args["parent"], args["name"], terms, draft=bool(args["draft"]))
    access.log(f"{'draft' if args['draft'] else 'capability'} {id_}")
    if args["model_budget"]:
        await capabilities.set_budget(id_, args["model_budget"])
    # The owner asks for a link when it is needed; a remote holder came for one.
    made = await capabilities.describe(id_)
    return made if access.is_local else Shared(**made, link=capabilities.export(id_, "sturdyref")["link"])


@operation("cap.confirm", ANY_HOLDER, changes=True)
async def confirm(access: Access, args: CapabilityRef, capabilities: Capabilities) -> Capability:
    """Issue a capability with the terms of a draft, which the console can preview."""
    id_ = await capabilities.confirm(args["ref"])
    access.log(f"capability {id_}")
    return await capabilities.describe(id_)


@operation("cap.budget", ANY_HOLDER, changes=True)
async def budget(access: Access, args: Budget, capabilities: Capabilities) -> Capability:
    """Set how many more model tokens a capability and its descendants may spend."""
    id_ = await capabilities.set_budget(args["ref"], args["tokens"])
    access.log(f"capability {id_}")
    return await capabilities.describe(id_)


@operation("cap.export", ANY_HOLDER, changes=True)
async def export(access: Access, args: ExportLink, capabilities: Capabilities) -> Exported:
    if kept := capabilities.kept_link(args["ref"]):
        return {"link": kept}
    exported = capabilities.export(args["ref"], args["format"] or "sturdyref")
    access.log(f"capability {exported['id']}")
    return exported


@operation("cap.list", ANY_HOLDER)
async def listing(access: Access, args: Paged, capabilities: Capabilities) -> Page[Capability]:
    """The caller's capability and those made with it, each parent before its children."""
    return await capabilities.page(paging(args))


@operation("cap.inspect", ANY_HOLDER)
async def inspect(access: Access, args: Inspect, capabilities: Capabilities) -> Capability | Inspected:
    """A capability by name or id, the caller's own, or what a share link says of itself."""
    return await capabilities.inspect(args["ref"])


@operation("cap.revoke", ANY_HOLDER, changes=True)
async def revoke(access: Access, args: CapabilityRef, capabilities: Capabilities) -> Capability:
    """End a capability and all below it. On return, none of their requests still runs."""
    id_ = await capabilities.revoke(args["ref"])
    access.log(f"capability {id_}")
    return await capabilities.describe(id_)


@operation("audit", "admin")
async def audit(access: Access, args: AuditFilter, capabilities: Capabilities) -> Page[AuditEntry]:
    """What the caller's capability and those made with it did, newest first. The owner sees strangers too."""
    return await capabilities.audit(args["capability"], args["outcome"], paging(args))
