"""Bring data in and out."""

POSITION = 4
