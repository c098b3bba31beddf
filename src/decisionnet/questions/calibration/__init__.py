"""Parameters that cannot be measured, fitted to outcomes that have been."""
