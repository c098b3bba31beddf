"""What a given policy earns, and where."""
