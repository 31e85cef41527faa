"""Turns containers in memory into an array, or a CSR or CSC matrix, of real numbers."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from topsvd._frames import frame_values, is_frame
from topsvd._sweeps import Array


def result_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64)


def check_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype that the kernels will read: `dtype` itself, unless it is wider than 64 bits."""
    if dtype.kind == "c":
        raise ValueError(
            f"Complex data not supported: X has dtype {dtype}, and casting would drop its "
            "imaginary part; pass real numbers"
        )
    if dtype.kind not in "biuf":
        raise ValueError(f"X has dtype {dtype}; it must hold booleans, integers or real floats")
    return np.dtype(np.float64) if dtype.itemsize > 8 else dtype


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"Expected a 2D array, but X has shape {shape}. Reshape your data so that each row is "
            "a sample: X.reshape(1, -1) for one sample, X.reshape(-1, 1) for one feature."
        )
    for size, noun in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(f"X has 0 {noun}(s) (shape={shape}) while a minimum of 1 is required.")


def in_memory(X: Any) -> Any:
    """A 2-D array, or a CSR or CSC matrix. One that already is such is not copied."""
    block: Any = X if sp.issparse(X) else _dense(X)
    dtype = check_dtype(block.dtype)
    check_shape(block.shape)
    if sp.issparse(block) and block.format not in ("csr", "csc"):
        block = _compressed(block)
    return block if dtype == block.dtype else block.astype(dtype)


def _dense(X: Any) -> Array:
    if is_frame(X):
        return frame_values(X)
    if isinstance(X, list | tuple) and any(np.ma.isMaskedArray(row) for row in X):
        X = np.ma.array(X)
    if np.ma.isMaskedArray(X) and np.ma.is_masked(X):
        raise ValueError(
            f"X has {np.ma.count_masked(X)} masked entries, which have no value to decompose; "
            "impute them, for example with X.filled(value)"
        )
    array = np.asarray(X)
    if array.dtype != object or array.ndim != 2:
        return array
    if any(isinstance(entry, str | bytes | complex | np.complexfloating) for entry in array.flat):
        raise ValueError("X holds text or complex numbers; it must hold real numbers only")
    return array.astype(np.float64)


def _compressed(X: Any) -> Any:
    # SciPy's conversions trust their indices. Rebuilding the matrix checks them first.
    if X.format == "coo":
        X = sp.coo_array((X.data, (X.row, X.col)), shape=X.shape)
    elif X.format == "bsr":
        X = sp.bsr_array((X.data, X.indices, X.indptr), shape=X.shape)
        X.check_format(full_check=True)
    return X.tocsr()
