"""Requests from other nodes."""
