"""Records, links, schemas and spaces."""
