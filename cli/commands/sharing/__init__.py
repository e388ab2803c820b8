"""Capabilities, proposals and peers."""
