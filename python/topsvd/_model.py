"""Applies fitted components to a block of rows in memory."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from topsvd._arrays import result_dtype
from topsvd._sweeps import EMPTY, Array, Frame, sweeps

_CELLS_PER_SLICE = 1 << 18
_ENTRIES_PER_SPARSE_SLICE = 1 << 20


class Model(NamedTuple):
    """Scores are ``((x - mean) / scale) @ components.T * gains``."""

    components: Array
    mean: Array | None = None
    scale: Array | None = None
    gains: Array | None = None

    def dtype_for(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        return np.result_type(result_dtype(dtype), self.components.dtype)

    def directions(self) -> Array:
        """The float64 rows that multiply ``x - mean``."""
        rows = self.components.astype(np.float64)
        if self.scale is not None:
            rows /= self.scale
        if self.gains is not None:
            rows *= self.gains[:, None]
        return rows

    def scores(self, block: Any, threads: int) -> Array:
        directions = self.directions()
        single = self.dtype_for(block.dtype) == np.float32
        if sp.issparse(block):  # It cannot be centred before it multiplies, so it takes float64.
            frame = Frame(offset=EMPTY if self.mean is None else self.mean)
        else:
            in_range = 1e-15 < np.abs(directions).max(initial=0) < 1e15
            frame = self._centring(single and bool(in_range))
        return sweeps(block, threads=threads).forward(frame, directions, single)

    def errors(self, block: Any, threads: int, *, standardized: bool = False) -> Array:
        """Each row's distance from its reconstruction, in X's units unless `standardized`."""
        exact = Model(self.components.astype(np.float64), self.mean, self.scale)
        ones = np.ones(block.shape[1])
        scale = ones if self.scale is None else self.scale
        mean = 0 * ones if self.mean is None else self.mean
        units = 1 / scale if standardized else ones
        patterns = exact.components * (scale * units)

        def measured(rows: Array) -> Array:
            return lengths((rows - mean) * units - exact.scores(rows, threads) @ patterns)

        step = max(1, _CELLS_PER_SLICE // block.shape[1])
        if not sp.issparse(block):
            return np.concatenate([measured(part) for part in _slices(block, step)])
        sweeps(block)  # Checks the indices before SciPy trusts them.
        per_row = max(block.nnz / block.shape[0], len(patterns), 1)
        pieces = []
        for part in _slices(block, max(1, int(_ENTRIES_PER_SPARSE_SLICE / per_row))):
            rows = sp.csr_array(part, dtype=np.float64, copy=True)
            rows.sum_duplicates()
            if block.dtype == bool:
                rows.data.clip(max=1, out=rows.data)
            squares, sizes = _expanded(rows, mean, units, exact.scores(rows, threads), patterns)
            errors = np.sqrt(np.maximum(squares, 0))
            cancelled = np.flatnonzero(~(squares > 1e-6 * sizes))
            for chosen in _slices(cancelled, step):
                errors[chosen] = measured(rows[chosen].toarray())
            pieces.append(errors)
        return np.concatenate(pieces)

    def _centring(self, single: bool) -> Frame:
        if self.mean is None:
            return Frame(single=single)
        shift = self.mean.astype(np.float32).astype(np.float64) if single else self.mean
        return Frame(shift=shift, offset=self.mean - shift, single=single)


def lengths(rows: Array) -> Array:
    """Euclidean lengths of float64 rows, whose squares need not be in range."""
    with np.errstate(over="ignore", under="ignore"):
        result = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    extreme = ~((result > 1e-140) & (result < 1e140))
    result[extreme] = np.hypot.reduce(rows[extreme], axis=1, initial=0)
    return result


def _slices(rows: Any, step: int) -> Iterator[Any]:
    return (rows[first : first + step] for first in range(0, rows.shape[0], step))


def _expanded(
    rows: Any, mean: Array, units: Array, scores: Array, patterns: Array
) -> tuple[Array, Array]:
    """||(x - mean) units - scores patterns||^2 from stored entries, and the size of its terms."""
    rows = rows.multiply(units).tocsr()
    centre = mean * units
    sizes = rows.multiply(rows).sum(axis=1) + centre @ centre
    along = rows @ patterns.T - patterns @ centre
    fitted = np.einsum("ij,ij->i", scores @ (patterns @ patterns.T) - 2 * along, scores)
    return sizes - 2 * (rows @ centre) + fitted, sizes
