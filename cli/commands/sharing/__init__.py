"""Share with others."""

POSITION = 6
