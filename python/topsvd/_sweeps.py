"""What Python shares with the core's sweeps. cpp/src/operators/source.hpp defines the terms."""

from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import numpy.typing as npt
import scipy.sparse as sp

from topsvd import _core

Array: TypeAlias = npt.NDArray[Any]
Moments: TypeAlias = tuple[Array, ...]
"""Each column's sum, sum of squares, largest magnitude, and count of absent entries."""

EMPTY: Array = np.empty(0)


class Frame(NamedTuple):
    """Turns X into ``diag(root_weights) (X prescale - shift - offset) factor``."""

    prescale: Array = EMPTY
    shift: Array = EMPTY
    offset: Array = EMPTY
    factor: Array = EMPTY
    root_weights: Array = EMPTY
    single: bool = False

    def of_rows(self, rows: slice) -> Self:
        return self._replace(root_weights=self.root_weights[rows])

    def of_columns(self, columns: slice) -> Self:
        return self._replace(
            prescale=self.prescale[columns],
            shift=self.shift[columns],
            offset=self.offset[columns],
            factor=self.factor[columns],
        )


class Traits(NamedTuple):
    rows: int
    cols: int
    dtype: np.dtype[Any]
    transposed: bool
    entries: float
    nbytes: float
    sparse: bool = False
    matrix_free: bool = False


def native(block: Any) -> Array | tuple[Any, ...]:
    """An array, or a CSR or CSC matrix, as the core takes it. Nothing large is copied."""
    if not sp.issparse(block):
        return block
    starts, indices = (_index_vector(part) for part in (block.indptr, block.indices))
    return (*block.shape, block.format == "csr", starts, indices, block.data)


def sweeps(block: Any, transposed: bool = False, threads: int = 0) -> _core.Sweeps:
    return _core.Sweeps(native(block), transposed, threads)


def _index_vector(indices: Array) -> Array:
    if indices.dtype.kind not in "iu":
        raise ValueError(f"the sparse matrix is corrupt: its indices are {indices.dtype}")
    return np.require(indices, np.int32 if indices.dtype == np.int32 else np.int64, ["C", "A"])
