"""Letting other nodes wait at this one to be dialled."""
