"""A staged model with no decision inside its stages, followed as a cohort under many draws."""
