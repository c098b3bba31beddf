"""Staged models whose state is hidden, solved over beliefs about it."""
