"""Recognises how a matrix is stored, and gives every kind the same few operations."""

import sys
from typing import Any

import numpy as np
import scipy.sparse as sp

from topsvd._frames import is_frame
from topsvd._matrix import InMemory, Matrix
from topsvd._sliced import Sliced


def open_matrix(X: Any) -> Matrix:
    if isinstance(X, np.memmap):
        return Sliced(X)
    if isinstance(X, np.ndarray) or sp.issparse(X) or is_frame(X):
        return InMemory(X)
    if _is_instance(X, "scipy.sparse.linalg", "LinearOperator"):
        from topsvd._linear_operator import MatrixFree

        return MatrixFree(X)
    if _is_instance(X, "dask.array", "Array"):
        from topsvd._dask import Distributed

        return Distributed(X)
    sliceable = hasattr(X, "shape") and hasattr(X, "__getitem__")
    if sliceable and isinstance(getattr(X, "dtype", None), np.dtype | type | str):
        return Sliced(X)
    return InMemory(X)


def _is_instance(X: Any, module: str, name: str) -> bool:
    """A module that was never imported has no instances."""
    return isinstance(X, getattr(sys.modules.get(module), name, ()))
