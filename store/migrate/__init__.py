"""Changing a space's schema, and fitting its records to it."""
