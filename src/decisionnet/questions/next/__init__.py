"""What to find out next, given what has been found so far."""
