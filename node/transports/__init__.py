"""Each transport turns bytes into one call of the gate, and its reply into bytes."""
