"""On a daemon's PYTHONPATH, this sets its clock ahead by the nanoseconds in the file $CLOCK_OFFSET."""

import os
import time

_real = time.time_ns


def _shifted():
    # A fork server has no file of its own. Each process that it starts may.
    if "CLOCK_OFFSET" not in os.environ:
        return _real()
    with open(os.environ["CLOCK_OFFSET"]) as file:
        return _real() + int(file.read())


time.time_ns = _shifted
