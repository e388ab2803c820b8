"""Each operation's arguments and result, in the module that is named for its feature.

The node validates requests with these types, and mypy checks its handlers against them. The client's
keyword arguments and the OpenAPI document come from them too.

An option that is None is the same as one that is left out: the handler gets None, and applies the default.
A class named `...Options` holds what a method of the client takes as keywords. A result may gain keys.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xm.types import (
        common,
        instructions,
        language,
        messages,
        queries,
        records,
        schema,
        search,
        sharing,
        spaces,
    )
else:

    def __getattr__(name):
        """The client's annotations name these modules, and no command should wait for their import."""
        from importlib import import_module

        if name not in __all__:
            raise AttributeError(f"module 'xm.types' has no attribute {name!r}")
        return import_module(f"xm.types.{name}")


__all__ = [
    "common",
    "instructions",
    "language",
    "messages",
    "queries",
    "records",
    "schema",
    "search",
    "sharing",
    "spaces",
]
