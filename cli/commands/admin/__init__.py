"""The node itself, and the command line's own tools."""
