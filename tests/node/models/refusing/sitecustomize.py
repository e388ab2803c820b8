"""On a daemon's PYTHONPATH, this refuses every address but the one in $ALLOWED, and lists each in $REFUSED.

Both variables name files.
"""

import os
import sys


def _audit(event, arguments):
    if event == "socket.getaddrinfo":
        host, port = arguments[:2]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host, port = arguments[1][:2]
    else:
        return
    address = f"{host.decode() if isinstance(host, bytes) else host}:{port}"
    with open(os.environ["ALLOWED"]) as file:
        if address == file.read():
            return
    with open(os.environ["REFUSED"], "a") as file:
        print(address, file=file)
    raise OSError("only the model's server is allowed here")


sys.addaudithook(_audit)
