"""One page for the person who decides."""
