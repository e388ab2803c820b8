"""Taking the writes of a mirror elsewhere, and reviewing those of the mirrors here."""
