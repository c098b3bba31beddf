"""Decisions that depend on each other, so that none of them can be solved first."""
