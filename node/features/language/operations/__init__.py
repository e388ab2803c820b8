"""The operations that use a language model."""
