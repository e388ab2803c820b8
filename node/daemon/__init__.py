"""Starts the parts of a node and wires them together. No other layer knows them all."""
