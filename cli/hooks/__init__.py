"""What a coding client runs by itself: recall at the start and with each prompt, and capture at the end."""
