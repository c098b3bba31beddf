"""What users ask of a model, and the results that they get."""
