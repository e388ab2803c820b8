"""Capabilities as their managers see them."""

from collections.abc import Iterable
from dataclasses import replace

from xm.node.core.call import Call
from xm.node.core.capabilities.grant import PERMISSIONS
from xm.node.core.capabilities.tree import Capability
from xm.schemas.times import format_time
from xm.store.journal.catalog import Catalog
from xm.store.read.scope import OTHER_TYPES, Scope
from xm.types import sharing


def in_tree_order(top: Capability, descendants: Iterable[Capability]) -> list[Capability]:
    return sorted(
        [top, *descendants], key=lambda each: [(link.created_at, link.id) for link in reversed(each.chain)]
    )


async def capability_json(call: Call, capability: Capability) -> sharing.Capability:
    node, viewer, grant = call.core, call.capability, capability.grant
    spaces = [space for id_ in grant.spaces or () if (space := node.spaces.with_id(id_))]
    catalog = Catalog()
    if spaces and not grant.scope.whole:
        catalog = await call.read(lambda view: view.catalog, space=spaces[0])
    scope = grant.scope
    if not any(map(call.permits, ("read", "query", "schema"))) and scope.types is None and scope.fields:
        # The other entries are the types of the schema.
        scope = replace(scope, fields={OTHER_TYPES: scope.fields.get(OTHER_TYPES, frozenset())})
    status = node.capabilities.status(capability)
    return {
        "id": capability.id,
        "name": capability.name_for(viewer),
        "status": "orphaned" if status == "active" and grant.spaces and not spaces else status,
        "permissions": [name for name in PERMISSIONS if name in grant.permissions],
        "expires_at": format_time(grant.expires_at) if grant.expires_at else None,
        "spaces": None if grant.spaces is None else [space.name for space in spaces],
        "join": [space.name for id_ in grant.joins if (space := node.spaces.with_id(id_))],
        "types": None if scope.types is None else sorted(_type_name(catalog, each) for each in scope.types),
        "memory_types": None if scope.memory_types is None else sorted(scope.memory_types),
        "fields": _field_names(scope, catalog),
        "link_types": None
        if scope.links is None
        else sorted(_type_name(catalog, each) for each in scope.links),
        "records": None if scope.records is None else sorted(scope.records),
        "model_budget": None if capability.is_root else max(0, capability.budget),
        "holder": grant.holder,
        "claim": grant.claim,
        "claimed_at": format_time(grant.claimed_at) if grant.claimed_at else None,
        "rate": str(grant.rate) if grant.rate else None,
        # A holder learns nothing of what stands above its link.
        "parent": capability.parent.id if capability.parent and capability is not viewer else None,
        "depth": len(capability.chain) - len(viewer.chain),
        "created_at": format_time(capability.created_at) if capability.created_at else None,
        "last_used_at": format_time(capability.used_at) if capability.used_at else None,
        "issuer": node.id,
    }


def _type_name(catalog: Catalog, type_id: str) -> str:
    return "*" if type_id == OTHER_TYPES else catalog.types.name_of(type_id)


def _field_names(scope: Scope, catalog: Catalog) -> dict[str, list[str]] | None:
    if scope.fields is None:
        return None
    return {
        _type_name(catalog, type_id): sorted(map(catalog.fields_of(type_id).name_of, ids))
        for type_id, ids in scope.fields.items()
        if scope.has_type(type_id)
    }
