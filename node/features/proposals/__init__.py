"""Reviewing proposed writes."""
