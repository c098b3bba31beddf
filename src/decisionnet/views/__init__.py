"""Results for people: as text, as pictures, in a notebook and in the report."""
