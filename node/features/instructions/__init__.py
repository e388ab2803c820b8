"""Rules for agents."""
