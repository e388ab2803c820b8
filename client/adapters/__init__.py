"""xm as the memory of agent frameworks. Each framework's module needs the pip extra of its name."""
