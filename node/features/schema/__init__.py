"""Showing and changing a space's schema."""
