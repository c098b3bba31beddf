"""Models over time: one stage is written, and stands for any number."""
