"""The types of findings, as users give them and as results report them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

Given = Mapping[str, Any]
"""For each node its state, or a likelihood for each state as a list or a mapping."""


Findings = dict[str, str | dict[str, float]]
