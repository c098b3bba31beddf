"""Networks, their tables, policies and results."""
