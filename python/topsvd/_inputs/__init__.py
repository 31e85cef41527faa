"""Recognises how a matrix is stored, and gives every kind the same few operations."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from topsvd._inputs.arrays import as_array, is_instance
from topsvd._inputs.base import InMemory, Matrix
from topsvd._inputs.bed import BedFile
from topsvd._inputs.complex import Complex
from topsvd._inputs.files import Sliced
from topsvd._native import core


def as_given(X: Any) -> Any:
    """Makes an array of a container that shows its type and its axes only then."""
    plain = isinstance(X, list | tuple | np.ndarray) or is_instance(X, "torch", "Tensor")
    return as_array(X) if plain and not isinstance(X, np.memmap) else X


def open_real_or_complex(X: Any) -> Matrix:
    """X must be `as_given`."""
    held = isinstance(X, np.ndarray) or sp.issparse(X)
    if held or is_instance(X, "scipy.sparse.linalg", "LinearOperator"):
        return Complex(X) if np.dtype(X.dtype).kind == "c" else open_matrix(X)
    return open_matrix(X)


def open_matrix(X: Any) -> Matrix:
    # A mapped file that fits in memory is read from the disk once, and from the cache after that.
    if isinstance(X, np.memmap) and X.nbytes > core.memory_limit() / 2:
        return Sliced(X)
    if isinstance(X, np.ndarray) or sp.issparse(X):
        return InMemory(X)
    if isinstance(X, BedFile):
        return InMemory(X._genotypes, variants=X._digest)
    if is_instance(X, "scipy.sparse.linalg", "LinearOperator"):
        from topsvd._inputs.linear_operator import MatrixFree

        return MatrixFree(X)
    if is_instance(X, "dask.array", "Array") or is_instance(X, "dask.dataframe", "DataFrame"):
        from topsvd._inputs.dask import Distributed, DistributedFrame

        return DistributedFrame(X) if hasattr(X, "columns") else Distributed(X)
    kind = type(X)
    sliceable = (
        hasattr(kind, "__getitem__") and not hasattr(kind, "columns") and hasattr(X, "shape")
    )
    if sliceable and isinstance(getattr(X, "dtype", None), np.dtype | type | str):
        return Sliced(X)
    return InMemory(X)
