"""The ``decisionnet`` command."""

import gc
import time

STARTED = time.monotonic()
"""When the program began, before anything heavy was imported."""

# At Python's default of 700 objects between collections, the imports take a twentieth longer, and
# listing a large policy spends half its time in the collector.
gc.set_threshold(50_000)
