"""The answers that a report is made from."""
