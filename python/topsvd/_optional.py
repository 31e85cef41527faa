"""Recognises the objects of optional packages, without importing those."""

import sys
from typing import Any


def is_instance(X: Any, module: str, name: str) -> bool:
    """A module that was never imported has no instances."""
    return isinstance(X, getattr(sys.modules.get(module), name, ()))
