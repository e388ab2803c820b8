"""Bytes to values and messages, and back. Nothing here does I/O or knows of a session."""
