"""On a daemon's PYTHONPATH, this sets its clock ahead by the nanoseconds in the file $CLOCK_OFFSET."""

import os
import time

_real = time.time_ns


def _shifted():
    with open(os.environ["CLOCK_OFFSET"]) as file:
        return _real() + int(file.read())


time.time_ns = _shifted
