"""Find records."""

POSITION = 3
