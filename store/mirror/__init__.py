"""What peers report: their answers, and copies of their views."""
