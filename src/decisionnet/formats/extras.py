"""Libraries that only some users need."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from decisionnet.errors import ModelError


def require_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise ModelError(
            f"this needs {module}. Install it: pip install 'decisionnet[{extra}]'"
        ) from None
