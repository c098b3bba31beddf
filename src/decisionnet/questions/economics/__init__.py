"""Cost against effect: the strategies, what dominates what, and where the amounts arise."""
