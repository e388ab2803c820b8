"""Words, numbers and dates in plain language. Nothing here reads a space."""
