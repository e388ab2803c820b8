"""Connecting agents, and their sessions, rules and feedback."""
