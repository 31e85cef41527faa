"""Applies a fitted model to a block of rows in memory, whose first is row `first` of X."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from topsvd._native import FLOAT32, Array, Projection, core, native

_CELLS_PER_SLICE = 1 << 18
_ENTRIES_PER_SPARSE_SLICE = 1 << 20


def scores(model: Projection, block: Any, first: int, threads: int) -> Array:
    dtype = model.dtype_for(block.dtype)
    if model.ridges is not None:
        return _after_filling(scores, model, block, first, threads).astype(dtype, copy=False)
    return core.project(native(block), block.shape[0], model, dtype == FLOAT32, first, threads)


def ridges(signal: Array, noise: float) -> Array:
    """For cpp/src/model/gaps.hpp, from the deviations of each component's signal and of the noise.

    Some noise is always allowed for, so that a score which a row leaves open is not set by
    rounding.
    """
    weakest, strongest = signal.min(initial=np.inf), signal.max(initial=0)
    noise = max(noise, float(np.clip(1e-7 * strongest, 3e-4 * weakest, weakest)))
    with np.errstate(over="ignore"):
        ratios = np.divide(noise, signal, out=np.full(len(signal), np.inf), where=signal > 0) ** 2
    return ratios.clip(1e-15, 1e30)


def _after_filling(measure: Any, model: Projection, block: Any, first: int, threads: int) -> Array:
    plain, pieces = model._replace(ridges=None, missing_code=math.nan), []
    for start, rows in dense_slices(block, model.missing_code):
        if np.isinf(rows).any():
            scores(plain, rows, first + start, 1)  # It names the entry.
        core.fill_gaps(rows, model._replace(missing_code=math.nan), rows, threads)
        pieces.append(measure(plain, rows, first + start, threads))
    return np.concatenate(pieces)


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
    if model.ridges is not None:
        return _after_filling(
            partial(distances, standardized=standardized), model, block, first, threads
        )
    exact = model._replace(components=model.components.astype(np.float64), gains=None)
    ones = np.ones(block.shape[1])
    scale = ones if model.scale is None else model.scale
    centre = 0 * ones if model.centre is None else model.centre
    units = 1 / scale if standardized else ones
    patterns = exact.components * (1 if standardized else model.units)

    def measured(rows: Array, start: int) -> Array:
        fitted = scores(exact, rows, first + start, threads) @ patterns
        gaps = np.isnan(rows)
        errors = (np.where(gaps, 0 if model.fill is None else model.fill, rows) - centre) * units
        return lengths(errors - fitted)

    if not sp.issparse(block):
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
    peaks = np.take_along_axis(rows, np.abs(rows).argmax(axis=-1, keepdims=True), -1)[..., 0]
    return np.divide(peaks, np.abs(peaks), out=np.ones_like(peaks), where=peaks != 0)


def with_sign_rule(rows: Array, dtype: np.dtype[Any]) -> tuple[Array, Array]:
    """Complex rows over their `peak_phases`, with exactly real peaks, and those phases."""
    phases = peak_phases(rows)
    turned = (rows / phases[..., None]).astype(dtype)
    np.put_along_axis(turned.imag, np.abs(rows).argmax(axis=-1, keepdims=True), 0, -1)
    return turned, phases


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
