"""The process that runs SPARQL queries and other long work, so that the daemon can end it."""
