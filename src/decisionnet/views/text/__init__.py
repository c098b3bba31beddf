"""Each result as headings, sentences and tables, for the terminal and for HTML alike."""
