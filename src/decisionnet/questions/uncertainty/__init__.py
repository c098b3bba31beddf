"""Uncertain parameters: what it is worth to resolve them, wholly or by a study."""
