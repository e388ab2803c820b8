"""xm: memory for LLM agents that its owner holds and can share safely.

The names below are the whole public Python interface. Every submodule is internal.
"""

from typing import TYPE_CHECKING

from xm.api import Client, connect
from xm.errors import Conflict, Denied, InvalidInput, LimitExceeded, NotFound, Unreachable, XmError

if TYPE_CHECKING:
    from xm.aio import AsyncClient, connect_async
    from xm.types.common import Page
    from xm.types.instructions import Instruction
    from xm.types.language import Answer, Job
    from xm.types.messages import Added
    from xm.types.queries import Backlink, Route, Solutions
    from xm.types.records import Batch, Deleted, Event, Link, Matched, Merged, Record, Unlinked
    from xm.types.schema import Schema
    from xm.types.search import Hit, Hits, Pack
    from xm.types.sharing import Capability, Shared
    from xm.types.spaces import Space
else:

    def __getattr__(name):
        """Every command imports this package, and none needs these names."""
        from importlib import import_module

        if name not in __all__:
            raise AttributeError(f"module 'xm' has no attribute {name!r}")
        if "async" in name.lower():
            return getattr(import_module("xm.aio"), name)
        types = import_module("xm.types")
        modules = (getattr(types, each) for each in types.__all__)
        return next(getattr(module, name) for module in modules if hasattr(module, name))

    def __dir__():
        return __all__


__all__ = [
    "Added",
    "Answer",
    "AsyncClient",
    "Backlink",
    "Batch",
    "Capability",
    "Client",
    "Conflict",
    "Deleted",
    "Denied",
    "Event",
    "Hit",
    "Hits",
    "Instruction",
    "InvalidInput",
    "Job",
    "LimitExceeded",
    "Link",
    "Matched",
    "Merged",
    "NotFound",
    "Pack",
    "Page",
    "Record",
    "Route",
    "Schema",
    "Shared",
    "Solutions",
    "Space",
    "Unlinked",
    "Unreachable",
    "XmError",
    "connect",
    "connect_async",
]
