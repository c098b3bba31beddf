"""Questions about a model, other than what information is worth."""
