"""Turn plain language into records."""

POSITION = 5
