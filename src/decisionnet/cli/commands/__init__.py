"""One module for each command, with its ``EXAMPLES``. Only the one that is run is imported."""
