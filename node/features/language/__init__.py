"""Writing, asking and authoring schemas in plain language."""
