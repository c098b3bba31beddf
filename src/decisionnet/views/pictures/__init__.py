"""Pictures, in one style. matplotlib draws them all, and Graphviz only places the boxes."""
