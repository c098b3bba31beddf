"""Attitudes to risk and limits on it, which apply to the total and not to each value node."""
