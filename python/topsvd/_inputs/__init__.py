"""Recognises how a matrix is stored, and gives every kind the same few operations."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from topsvd._inputs.arrays import as_array
from topsvd._inputs.base import InMemory, Matrix
from topsvd._inputs.bed import BedFile
from topsvd._inputs.complex import Complex
from topsvd._inputs.files import Sliced
from topsvd._inputs.parquet import ParquetRows, ParquetTable
from topsvd._labels import index_of
from topsvd._native import core
from topsvd._optional import is_instance


def as_given(X: Any, code: Any = None) -> Any:
    """Makes an array of a container that shows its type and its axes only then."""
    plain = isinstance(X, list | tuple | np.ndarray) or is_instance(X, "torch", "Tensor")
    return as_array(X, code) if plain and not isinstance(X, np.memmap) else X


def open_real_or_complex(X: Any, code: Any = None) -> Matrix:
    """X must be `as_given`."""
    held = isinstance(X, np.ndarray) or sp.issparse(X)
    if held or is_instance(X, "scipy.sparse.linalg", "LinearOperator"):
        return Complex(X) if np.dtype(X.dtype).kind == "c" else open_matrix(X, code)
    return open_matrix(X, code)


def open_matrix(X: Any, code: Any = None) -> Matrix:
    """`code` is the user's `missing_values`. Where entries must be widened, those that hold it
    become NaN first, since each type rounds the code in its own way."""
    # A mapped file that fits in memory is read from the disk once, and from the cache after that.
    if isinstance(X, np.memmap) and X.nbytes > core.memory_limit() / 2:
        return Sliced(X, code)
    if isinstance(X, np.ndarray) or sp.issparse(X):
        return InMemory(X, code)
    if isinstance(X, BedFile):
        matrix: Matrix = InMemory(X._genotypes())
        matrix.names, matrix.genotypes = X._names, X
        return matrix
    if isinstance(X, ParquetTable):
        return ParquetRows(X, code)
    if is_instance(X, "xarray", "DataArray"):
        matrix = InMemory(X.to_numpy(), code) if X._in_memory else Sliced(X, code)
        matrix.coordinates = index_of(X, 1)
        return matrix
    if is_instance(X, "scipy.sparse.linalg", "LinearOperator"):
        from topsvd._inputs.linear_operator import MatrixFree

        return MatrixFree(X)
    if is_instance(X, "dask.array", "Array") or is_instance(X, "dask.dataframe", "DataFrame"):
        from topsvd._inputs.dask import Distributed, DistributedFrame

        return (DistributedFrame if hasattr(X, "columns") else Distributed)(X, code)
    kind = type(X)
    is_held = hasattr(kind, "columns") or is_instance(X, "pandas", "Series")
    sliceable = hasattr(kind, "__getitem__") and hasattr(X, "shape") and not is_held
    if sliceable and isinstance(getattr(X, "dtype", None), np.dtype | type | str):
        return Sliced(X, code)
    return InMemory(X, code)
