"""A space's file: its format, its entities, and appending batches. No authority is checked here."""
