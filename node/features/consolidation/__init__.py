"""Feedback, archiving and consolidation."""
