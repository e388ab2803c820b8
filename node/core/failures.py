"""What a caller is told, and what is logged, when the node itself fails."""

import logging
import sqlite3
import traceback

from xm.errors import XmError

log = logging.getLogger(__name__)


def unexpected(cause: Exception, *, local: bool) -> XmError:
    storage = isinstance(cause, sqlite3.Error | OSError)
    # The message of any other exception may hold a secret or a stored value.
    log.error(
        "%s: %s\n%s",
        type(cause).__name__,
        cause if storage else "",
        "".join(traceback.format_tb(cause.__traceback__)),
    )
    if storage and local:
        return XmError(f"the node's storage failed: {cause}")
    return XmError("the node failed to do that; its daemon.log has the cause")
