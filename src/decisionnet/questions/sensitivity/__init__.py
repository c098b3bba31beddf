"""How the answer moves as the inputs do."""
