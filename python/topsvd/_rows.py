"""Applies a fitted model to a block of rows in memory, whose first is row `first` of X."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from topsvd._native import FLOAT32, Array, Projection, core, native

_CELLS_PER_SLICE = 1 << 18
_ENTRIES_PER_SPARSE_SLICE = 1 << 20


def scores(model: Projection, block: Any, first: int, threads: int) -> Array:
    in_float = model.dtype_for(block.dtype) == FLOAT32
    result = core.project(native(block), block.shape[0], model, in_float, first, threads)
    if model.fits_missing:
        _fit_to_observed(model, block, result)
    return result


def require_finite(block: Any, first: int = 0) -> None:
    scores(Projection(np.empty((0, block.shape[1]))), block, first, 1)


def dense_slices(block: Any, missing_code: float = math.nan) -> Iterator[tuple[int, Array]]:
    """Float64 copies of a few rows at a time, with NaN for what is missing."""
    rows, columns = block.shape
    step = max(1, _CELLS_PER_SLICE // columns)
    if sp.issparse(block):
        block = tidy_copy(block)
    for first in range(0, rows, step):
        yield first, dense_rows(block, first, min(step, rows - first), missing_code)


def dense_rows(block: Any, first: int, count: int, missing_code: float = math.nan) -> Array:
    """A sparse block must be a `tidy_copy`."""
    if sp.issparse(block):
        block, first = block[first : first + count].toarray(), 0
    return core.dense_rows(native(block), first, count, missing_code)


def tidy_copy(block: Any) -> Any:
    """Float64 CSR with no repeats, which SciPy would add in the block's own type."""
    core.check_indices(native(block))  # Before SciPy trusts them.
    parts = (block.data.astype(np.float64), block.indices.copy(), block.indptr.copy())
    rows = (sp.csr_array if block.format == "csr" else sp.csc_array)(parts, block.shape).tocsr()
    rows.sum_duplicates()
    if block.dtype == bool:
        rows.data.clip(max=1, out=rows.data)
    return rows


def distances(
    model: Projection, block: Any, first: int, threads: int, *, standardized: bool = False
) -> Array:
    """Each row's distance from its reconstruction, in X's units unless `standardized`."""
    exact = model._replace(components=model.components.astype(np.float64), gains=None)
    ones = np.ones(block.shape[1])
    scale = ones if model.scale is None else model.scale
    centre = 0 * ones if model.centre is None else model.centre
    units = 1 / scale if standardized else ones
    patterns = exact.components * (scale * units)

    def measured(rows: Array, start: int) -> Array:
        fitted = scores(exact, rows, first + start, threads) @ patterns
        gaps = np.isnan(rows)
        errors = (np.where(gaps, 0 if model.fill is None else model.fill, rows) - centre) * units
        return lengths(np.where(gaps & model.fits_missing, 0, errors - fitted))

    if not sp.issparse(block) or model.fits_missing:
        slices = dense_slices(block, model.missing_code)
        return np.concatenate([measured(rows, start) for start, rows in slices])
    core.check_indices(native(block))
    per_row = max(block.nnz / block.shape[0], len(patterns), 1)
    step, pieces = max(1, int(_ENTRIES_PER_SPARSE_SLICE / per_row)), []
    for start in range(0, block.shape[0], step):
        rows = tidy_copy(block[start : start + step])
        found = scores(exact, rows, first + start, threads)
        if model.fill is not None:
            gaps = np.isnan(rows.data) | (rows.data == model.missing_code)
            rows.data[gaps] = model.fill[rows.indices[gaps]]
        squares, sizes = _expanded(rows, centre, units, found, patterns)
        pieces.append(np.sqrt(np.maximum(squares, 0)))
        cancelled = np.flatnonzero(~(squares > 1e-6 * sizes))
        for at, part in dense_slices(rows[cancelled]) if len(cancelled) else ():
            pieces[-1][cancelled[at : at + len(part)]] = measured(part, 0)
    return np.concatenate(pieces)


def lengths(rows: Array) -> Array:
    """Euclidean lengths of float64 rows, whose squares need not be in range."""
    with np.errstate(over="ignore", under="ignore"):
        result = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    extreme = ~((result > 1e-140) & (result < 1e140))
    if extreme.any():
        extreme[extreme] = rows[extreme].any(axis=1)
        result[extreme] = np.hypot.reduce(rows[extreme], axis=1, initial=0)
    return result


def peak_phases(rows: Array) -> Array:
    """The sign rule: dividing by these makes each row's largest entry real and positive."""
    peaks = rows[np.arange(len(rows)), np.abs(rows).argmax(axis=1)]
    return np.divide(peaks, np.abs(peaks), out=np.ones_like(peaks), where=peaks != 0)


def _expanded(
    rows: Any, centre: Array, units: Array, found: Array, patterns: Array
) -> tuple[Array, Array]:
    """||(x - centre) units - found patterns||^2 from stored entries, and the size of its terms."""
    rows = rows.multiply(units).tocsr()
    centre = centre * units
    sizes = rows.multiply(rows).sum(axis=1) + centre @ centre
    along = scores(Projection(patterns, centre), rows, 0, 0)
    fitted = np.einsum("ij,ij->i", found @ (patterns @ patterns.T) - 2 * along, found)
    return sizes - 2 * (rows @ centre) + fitted, sizes


def _fit_to_observed(model: Projection, block: Any, result: Array) -> None:
    """Least squares: scores made with the gaps at the centre, over (V_observed V_observed^T)."""
    V = model.components.astype(np.float64)
    gains = np.ones(len(V)) if model.gains is None else model.gains
    plain = model._replace(components=V, gains=None, fill=model.centre, fits_missing=False)
    if plain.fill is None:
        plain = plain._replace(fill=np.zeros(V.shape[1]))
    step = max(1, 16 * _CELLS_PER_SLICE // max(V.size, 1))
    for first, rows in dense_slices(block, model.missing_code):
        holed = np.flatnonzero(np.isnan(rows).any(axis=1))
        for some in (holed[i : i + step] for i in range(0, len(holed), step)):
            normal = (V * ~np.isnan(rows[some])[:, None]) @ V.T
            values, vectors = np.linalg.eigh(normal)
            # A direction that the observed entries do not show keeps a score of zero.
            inverse = np.divide(1, values, out=np.zeros_like(values), where=values > 1e-10)
            along = np.einsum("nij,ni->nj", vectors, scores(plain, rows[some], 0, 1)) * inverse
            result[first + some] = np.einsum("nij,nj->ni", vectors, along) * gains
