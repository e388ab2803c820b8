"""A relay: it joins a dialler to a node that waits here, and can read neither."""
