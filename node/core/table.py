"""The operation table. Every entry point dispatches through it, by way of the gate."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from pydantic import TypeAdapter, with_config
from typing_extensions import is_typeddict

from xm.node.core.access import Access
from xm.node.core.call import Call, Service
from xm.node.core.capabilities.grant import PERMISSIONS
from xm.store.read.serialize import Json

H = TypeVar("H", bound=Callable[..., Awaitable[Mapping[str, object]]])

# `whole`: only for a capability that sees all of its space. `owner`: only for root-cap, which is local.
Reach = Literal["view", "whole", "owner"]

# In place of a permission, for an operation that tells a capability only of itself.
ANY_HOLDER = "any holder"


@dataclass(frozen=True)
class Operation:
    name: str
    # The caller must have one of these. Empty for ANY_HOLDER.
    needs: tuple[str, ...]
    changes: bool
    reach: Reach
    unscrubbed: tuple[str, ...]
    # The `TypedDict`s of its arguments and its result.
    arguments: type
    result: Any
    services: tuple[type[Service], ...]
    handler: Callable[..., Awaitable[Any]]

    @cached_property
    def argument_names(self) -> tuple[str, ...]:
        return tuple(self.arguments.__annotations__)

    @cached_property
    def _validator(self) -> TypeAdapter[Any]:
        """Built on first use, which shortens the daemon's start."""
        return TypeAdapter(self.arguments)

    def validated(self, arguments: Json) -> Json:
        """With None for each option that is left out."""
        checked: Json = self._validator.validate_python(arguments)
        return dict.fromkeys(self.argument_names) | checked

    def given_to_handler(self, call: Call, arguments: Json) -> list[Any]:
        if self.reach == "owner":
            return [call, arguments, call.core]
        return [Access(call), arguments, *map(call.service, self.services)]


OPERATIONS: dict[str, Operation] = {}


def operation(
    name: str, *needs: str, changes: bool = False, whole: bool = False, unscrubbed: tuple[str, ...] = ()
) -> Callable[[H], H]:
    """Enter a handler in the table. It takes an `Access`, its arguments, and then any services.

    The caller must have one of the permissions in `needs` and, with `whole`, see all of its space. The
    handler takes the links out of `unscrubbed` arguments itself, once it has parsed them.
    """
    if needs != (ANY_HOLDER,) and not (needs and set(needs) <= set(PERMISSIONS)):
        raise TypeError(f"operation '{name}' must state the permissions that it needs, or ANY_HOLDER")

    def enter(handler: H) -> H:
        (access, arguments, *services), result = _signature(name, handler)
        if access is not Access or not all(issubclass(each, Service) for each in services):
            raise TypeError(
                f"the handler of '{name}' takes an Access, its arguments and services, and no more"
            )
        permissions = () if ANY_HOLDER in needs else needs
        reach: Reach = "whole" if whole else "view"
        _enter(
            Operation(
                name, permissions, changes, reach, unscrubbed, arguments, result, tuple(services), handler
            )
        )
        return handler

    return enter


def owner_operation(name: str, *, changes: bool = False) -> Callable[[H], H]:
    """An operation on the node itself, for its local owner. It takes the call, its arguments and the node."""

    def enter(handler: H) -> H:
        (_, arguments, _), result = _signature(name, handler)
        _enter(Operation(name, (), changes, "owner", (), arguments, result, (), handler))
        return handler

    return enter


def _signature(name: str, handler: Callable[..., object]) -> tuple[list[Any], Any]:
    *parameters, result = get_type_hints(handler).values()
    if not is_typeddict(parameters[1]):
        raise TypeError(f"the arguments of '{name}' must be a TypedDict of xm.types")
    if not any(is_typeddict(get_origin(each) or each) for each in (result, *get_args(result))):
        raise TypeError(f"the result of '{name}' must be a TypedDict of xm.types")
    with_config(extra="forbid")(parameters[1])
    return parameters, result


def _enter(entry: Operation) -> None:
    if OPERATIONS.setdefault(entry.name, entry) is not entry:
        raise TypeError(f"there are two operations named '{entry.name}'")
