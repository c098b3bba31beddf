"""The methods that find and evaluate policies. ``dispatch`` picks among them."""
