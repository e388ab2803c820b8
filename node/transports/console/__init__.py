"""The page that `xm ui` opens, and the loopback server behind it."""
