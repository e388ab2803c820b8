"""The owner's socket."""
