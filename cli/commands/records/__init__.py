"""Store records."""

POSITION = 2
