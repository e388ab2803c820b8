"""On a daemon's PYTHONPATH, this refuses every host but loopback, and lists each in $REFUSED_HOSTS."""

import os
import sys


def _audit(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in (None, "127.0.0.1", b"127.0.0.1"):
        with open(os.environ["REFUSED_HOSTS"], "a") as file:
            print(host, file=file)
        raise OSError("only loopback is allowed here")


sys.addaudithook(_audit)
