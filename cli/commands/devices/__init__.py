"""Use several devices."""

POSITION = 7
