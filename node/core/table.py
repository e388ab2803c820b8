"""The operation table. Every entry point dispatches through it, by way of the gate."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict

from xm.node.core.access import Access
from xm.store.read.serialize import Json


class Arguments(BaseModel):
    # Validators are built on first use, which shortens the daemon's start.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


A = TypeVar("A", bound=Arguments)
Handler = Callable[[Access, A], Awaitable[Json]]

# `whole`: only for a capability that sees all of its space. `owner`: only for root-cap, which is local.
Reach = Literal["view", "whole", "owner"]


@dataclass(frozen=True)
class Operation:
    name: str
    needs: tuple[str, ...]
    changes: bool
    reach: Reach
    unscrubbed: tuple[str, ...]
    arguments: type[Arguments]
    handler: Handler[Any]


OPERATIONS: dict[str, Operation] = {}


def operation(
    name: str, *needs: str, changes: bool = False, reach: Reach = "view", unscrubbed: tuple[str, ...] = ()
) -> Callable[[Handler[A]], Handler[A]]:
    """Enter a handler in the table. The caller must have one of `needs`, if there are any.

    The handler takes the links out of `unscrubbed` arguments itself, once it has parsed them.
    """

    def enter(handler: Handler[A]) -> Handler[A]:
        arguments = get_type_hints(handler)["args"]
        OPERATIONS[name] = Operation(name, needs, changes, reach, unscrubbed, arguments, handler)
        return handler

    return enter
