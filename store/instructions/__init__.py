"""Rules for agents, their layers and their files."""
