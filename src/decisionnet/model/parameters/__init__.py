"""Named numbers, their distributions, and the formulas that tables are made from."""
