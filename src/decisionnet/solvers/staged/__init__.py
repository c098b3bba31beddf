"""Models over time, solved and evaluated without writing their stages out."""
