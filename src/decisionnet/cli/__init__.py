"""The ``decisionnet`` command."""
