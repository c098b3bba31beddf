"""The methods that find and evaluate policies. ``planner`` chooses among them."""
