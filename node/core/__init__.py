"""The gate, the table of operations, capabilities and spaces. It knows no feature and no transport."""
