"""The daemon in the background, as clients start it. One line on standard output says how that went."""

import gc
import os
import sys
from contextlib import suppress

from xm import wire
from xm.errors import XmError


def _report(message: dict[str, object]) -> None:
    with suppress(BrokenPipeError):  # the client gave up waiting
        os.write(1, wire.to_line(message))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def main() -> None:
    # The child belongs to no client, so none has to reap it.
    if os.fork():
        os._exit(0)
    # Importing makes no garbage, so collecting it would only delay the first answer.
    gc.disable()
    from xm.node.daemon.process import serve

    gc.freeze()
    gc.enable()

    os.chdir("/")
    try:
        serve(sys.argv[1], lambda: _report({"ready": True}))
    except XmError as error:
        _report({"error": error.to_json()})


if __name__ == "__main__":
    main()
