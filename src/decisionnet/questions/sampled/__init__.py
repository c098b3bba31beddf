"""Questions about a model with uncertain parameters or numeric nodes, on draws of it."""
