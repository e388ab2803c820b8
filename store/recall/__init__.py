"""What a coding agent remembers, and how it is worded when it is recalled."""
