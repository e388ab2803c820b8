"""Run the node."""

POSITION = 8
