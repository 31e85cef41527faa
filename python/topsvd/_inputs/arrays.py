"""Turns containers in memory into an array, or a CSR or CSC matrix, of real numbers."""

import numbers
import os
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from topsvd._native import FLOAT32, FLOAT64, Array
from topsvd._optional import is_instance
from topsvd._request import ArgumentTypeError, missing_code

_BFLOAT16 = np.dtype("V2", metadata={"name": "bfloat16"})
"""For PyTorch's, which NumPy has no type for."""


def check_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype that the kernels will read: `dtype` itself, unless it is an exotic width."""
    if dtype.kind in "biu" or dtype.char in "efd":
        return dtype
    if dtype.kind == "c":
        raise ValueError(
            f"Complex data not supported: X has dtype {dtype}, and casting would drop its "
            "imaginary part; pass real numbers, or give topsvd.svd a complex matrix in memory"
        )
    if dtype.kind == "V" and "bfloat16" in (dtype.name, dict(dtype.metadata or ()).get("name")):
        return dtype
    if dtype.kind in "fV" and np.can_cast(dtype, FLOAT64, "same_kind"):
        return FLOAT64 if dtype.itemsize > 4 else FLOAT32
    raise ValueError(f"X has dtype {dtype}; it must hold booleans, integers or real floats")


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"Expected a 2D array, but X has shape {shape}. Reshape your data so that each row is "
            "a sample: X.reshape(1, -1) for one sample, X.reshape(-1, 1) for one feature."
        )
    if 0 in shape:
        noun = "sample" if shape[0] == 0 else "feature"
        raise ValueError(f"X has 0 {noun}(s) (shape={shape}) while a minimum of 1 is required.")


def widened(values: Array, dtype: np.dtype[Any], code: Any) -> Array:
    """As another float type, with NaN for entries that hold the missing code."""
    if values.dtype == dtype:
        return values
    wide = values.astype(dtype)
    if (held := missing_code(code, values.dtype)) is not None:
        wide[wide == dtype.type(held)] = np.nan
    return wide


def in_memory(X: Any, code: Any = None) -> Any:
    """A 2-D array, masked or not, or a CSR or CSC matrix. One that is so already is not copied."""
    plain = type(X) is np.ndarray and X.dtype.kind == "f"  # Small fits would feel the other tests.
    block = X if plain else as_array(X, code)
    dtype = check_dtype(block.dtype)
    check_shape(block.shape)
    if not plain and sp.issparse(block):
        return compressed(block if dtype == block.dtype else block.astype(dtype))
    return widened(block, dtype, code)


def as_array(X: Any, code: Any = None) -> Any:
    """An array or a sparse matrix, of any shape and type."""
    if sp.issparse(X):
        return X
    if not isinstance(X, np.ndarray):
        if is_instance(X, "torch", "Tensor"):
            return _from_tensor(X, code)
        _require_matrix(X)
    if isinstance(X, list | tuple) and any(np.ma.isMaskedArray(row) for row in X):
        X = np.ma.array(X)
    array = np.asarray(X)
    mask = X.mask if np.ma.isMaskedArray(X) and np.ma.is_masked(X) else None
    if array.dtype == object and array.ndim >= 2:
        array = from_objects(array if mask is None else np.where(mask, np.nan, array))
    return array if mask is None else np.ma.array(array, mask=mask, copy=False)


def from_objects(array: Array) -> Array:
    """Python's numbers as float64, with NaN for None and for pandas's NA."""
    kinds = set(map(type, array.flat))
    if any(issubclass(kind, str | bytes | complex | np.complexfloating) for kind in kinds):
        raise ValueError("X holds text or complex numbers; it must hold real numbers only")
    if any(kind.__name__ == "NAType" for kind in kinds):
        array = np.where(sys.modules["pandas"].isna(array), np.nan, array)
    return array.astype(np.float64)


def _require_matrix(X: Any) -> None:
    """NumPy would walk through a whole container of another kind before it gave up."""
    if hasattr(X, "__array__") or hasattr(X, "__array_interface__") or isinstance(X, memoryview):
        return
    if isinstance(X, str | bytes | os.PathLike):
        advice = "open the file first, with numpy.load, topsvd.open_parquet or topsvd.open_bed"
    elif isinstance(X, Iterator):
        advice = "an iterator can be read only once, so give its batches to IncrementalPCA.fit"
    elif hasattr(type(X), "obsm"):
        advice = "pass its X, or use topsvd.scanpy.pca"
    elif hasattr(type(X), "collect"):
        advice = "call its collect() first"
    elif _holds_numbers(X, depth=32):
        return
    else:
        advice = "pass an array, a sparse matrix, a data frame or a LinearOperator"
    raise ArgumentTypeError(f"X is a {type(X).__name__}, not a matrix of numbers; {advice}")


def _holds_numbers(X: Any, depth: int) -> bool:
    """Whether its first entry is one that NumPy will judge quickly."""
    if X is None or isinstance(X, numbers.Number | str | bytes) or hasattr(X, "__array__"):
        return True
    if depth == 0 or hasattr(X, "keys") or hasattr(type(X), "obsm") or not hasattr(X, "__len__"):
        return depth < 32 and not hasattr(X, "__len__")
    return hasattr(X, "__getitem__") and (len(X) == 0 or _holds_numbers(X[0], depth - 1))


def _from_tensor(tensor: Any, code: Any) -> Any:
    torch = sys.modules["torch"]
    if tensor.device.type != "cpu":
        raise ValueError(
            f"X is a tensor on the {tensor.device} device, but topsvd runs on CPUs; pass X.cpu()"
        )
    tensor = tensor.detach().resolve_conj().resolve_neg()
    if tensor.layout != torch.strided:
        return _from_sparse_tensor(tensor, torch, code)
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(_BFLOAT16)
    narrow = tensor.is_floating_point() and tensor.element_size() == 1
    return _widened_tensor(tensor, code) if narrow else tensor.numpy()


def _widened_tensor(tensor: Any, code: Any) -> Array:
    wide = tensor.float().numpy()
    if (value := missing_code(code, FLOAT32)) is not None:
        wide[wide == float(tensor.new_tensor(value))] = np.nan
    return wide


def _from_sparse_tensor(tensor: Any, torch: Any, code: Any) -> Any:
    check_shape(tuple(tensor.shape))
    if tensor.dense_dim() > 0:
        return _from_tensor(tensor.to_dense(), code)
    if tensor.layout not in (torch.sparse_csr, torch.sparse_csc):
        tensor = tensor.to_sparse_coo().coalesce()
    values = tensor.values()
    # SciPy's matrices hold nothing narrower than float32.
    narrow = values.is_floating_point() and values.element_size() < 4
    data, shape = _widened_tensor(values, code) if narrow else values.numpy(), tuple(tensor.shape)
    if tensor.layout == torch.sparse_csr:
        parts = tensor.col_indices().numpy(), tensor.crow_indices().numpy()
        return sp.csr_array((data, *parts), shape)
    if tensor.layout == torch.sparse_csc:
        parts = tensor.row_indices().numpy(), tensor.ccol_indices().numpy()
        return sp.csc_array((data, *parts), shape)
    return sp.coo_array((data, tuple(tensor.indices().numpy())), shape)


def compressed(X: Any) -> Any:
    if X.format in ("csr", "csc"):
        return X
    # SciPy's conversions trust their indices. Rebuilding the matrix checks them first.
    if X.format == "coo":
        # It would also add repeats in their own type, where small integers wrap.
        wide = np.float64 if X.dtype.kind in "iu" and not X.has_canonical_format else X.dtype
        X = sp.coo_array((X.data.astype(wide, copy=False), (X.row, X.col)), shape=X.shape)
    elif X.format == "bsr":
        X = sp.bsr_array((X.data, X.indices, X.indptr), shape=X.shape)
        X.check_format(full_check=True)
    return X.tocsr()
