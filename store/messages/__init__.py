"""The messages that an application adds: their fields, telling new ones from repeats, and storing them."""
