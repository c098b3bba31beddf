"""Continuous quantities, and the passes that turn them into a discrete network."""
