"""Keeping a copy of what a peer reports."""
