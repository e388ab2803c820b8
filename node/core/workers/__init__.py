"""The worker processes, which run SPARQL and build the derived copies of views."""
