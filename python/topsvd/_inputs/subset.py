"""Some of a matrix's columns, without a copy of the whole."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from topsvd._inputs.arrays import as_array
from topsvd._native import Array, core
from topsvd._optional import is_instance

_SHARE_OF_MEMORY = 0.125


def some_columns(X: Any, columns: Array) -> Any:
    """`columns` must ascend. They are gathered once if that takes little memory, or else block by
    block."""
    if is_instance(X, "dask.array", "Array"):
        return X[:, columns]
    held = isinstance(X, np.ndarray) or sp.issparse(X)
    entry_bytes = X.dtype.itemsize + 4 * sp.issparse(X)
    if (
        held
        and X.size * entry_bytes * len(columns) / X.shape[1]
        <= _SHARE_OF_MEMORY * core.memory_limit()
    ):
        return _taken(X, columns)
    return _Subset(X, columns)


class _Subset:
    """What `Sliced` reads."""

    def __init__(self, X: Any, columns: Array) -> None:
        self._whole, self._columns = X, columns
        self.shape, self.dtype = (X.shape[0], len(columns)), X.dtype
        self.format = getattr(X, "format", None)

    def __getitem__(self, index: Any) -> Any:
        """Reads in pieces that are no larger than what it returns."""
        if isinstance(index, slice):
            step = max(1, (index.stop - index.start) * self.shape[1] // self._whole.shape[1])
            spans = (
                slice(i, min(i + step, index.stop)) for i in range(index.start, index.stop, step)
            )
            return _joined([_taken(self._whole[span], self._columns) for span in spans], axis=0)
        wanted = self._columns[index[1]]
        groups = np.split(wanted, np.flatnonzero(np.diff(wanted // len(wanted))) + 1)
        parts = [_taken(self._whole[:, own[0] : own[-1] + 1], own - own[0]) for own in groups]
        return _joined(parts, axis=1)


def _taken(block: Any, columns: Array) -> Any:
    return block[:, columns] if sp.issparse(block) else as_array(block).take(columns, axis=1)


def _joined(parts: list[Any], axis: int) -> Any:
    if not sp.issparse(parts[0]):
        masked = any(map(np.ma.isMaskedArray, parts))
        return (np.ma if masked else np).concatenate(parts, axis)
    return (sp.hstack if axis else sp.vstack)(parts, format=parts[0].format)
