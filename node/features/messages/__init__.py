"""Memory for the users of an application."""
