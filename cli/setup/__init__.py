"""What `xm setup` installs in an agent's client: a server and hooks, as entries in its files."""
