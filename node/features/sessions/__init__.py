"""Runs of an agent."""
