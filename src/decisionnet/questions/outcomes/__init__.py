"""What a given policy earns, under the user's names and sign."""
