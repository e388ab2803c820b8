"""What `xm setup` installs in an agent's client: entries in its files, and the start hook."""
