"""The passes that turn a network into a numbered problem, and the way back to names."""
