"""Packing a home into one file, and restoring it."""
