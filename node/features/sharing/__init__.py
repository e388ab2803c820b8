"""Making, showing and revoking capabilities."""
