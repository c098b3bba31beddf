"""The numbered problems, utilities, policies and optima that the solvers work on."""
