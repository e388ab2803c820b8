"""What the transports and the peers share of the network."""
