"""Listing, making and dropping spaces."""
