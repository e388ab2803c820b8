"""The one way from a handler's editor to the transaction behind it."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from xm.errors import Denied
from xm.store.write.editor import Editor
from xm.store.write.transaction import Transaction

P = ParamSpec("P")
T = TypeVar("T")

# For the test that none of them hands out more than its caller may see.
EDITS: list[Callable[..., object]] = []


def edit(
    *needs: str, whole: bool = False
) -> Callable[[Callable[Concatenate[Transaction, P], T]], Callable[Concatenate[Editor, P], T]]:
    """Let handlers call a function of a transaction, with their editor in its place.

    The caller must have all of `needs` and, with `whole`, see all of the space. The function checks whatever
    else each change needs, and returns only what the caller may see.
    """

    def offer(function: Callable[Concatenate[Transaction, P], T]) -> Callable[Concatenate[Editor, P], T]:
        @wraps(function)
        def checked(editor: Editor, /, *args: P.args, **options: P.kwargs) -> T:
            tx = editor._tx
            for permission in needs:
                tx.require(permission)
            if whole and not tx.view.scope.whole:
                raise Denied("capability does not permit this operation: it sees only part of the space")
            try:
                return function(tx, *args, **options)
            except BaseException:
                tx.may_commit = False  # it may have written before it was refused
                raise

        EDITS.append(checked)
        return checked

    return offer
