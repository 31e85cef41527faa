"""Applies a fitted model to a block of rows in memory, whose first is row `first` of X."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from topsvd._native import FLOAT32, Array, Projection, core, native

_CELLS_PER_SLICE = 1 << 18


def apply(
    model: Projection, block: Any, first: int, threads: int, units: str | None = None
) -> tuple[Array, Array]:
    """The scores, and with `units` each row's distance from its reconstruction, as float64.

    The units are "standardized", or X's "own".
    """
    dtype = model.dtype_for(block.dtype)
    if model.ridges is not None:
        found, distances = _apply_after_filling(model, block, first, threads, units)
        return found.astype(dtype, copy=False), distances
    by_columns = type(block) is not np.ndarray and getattr(block, "format", None) == "csc"
    # A product with a matrix by columns prepares every component, which few entries do not repay.
    if by_columns and (units or block.nnz < block.shape[1]):
        block = tidy_copy(block)
    return core.apply_model(native(block), model, dtype == FLOAT32, units, first, threads)


def scores(model: Projection, block: Any, first: int, threads: int) -> Array:
    return apply(model, block, first, threads)[0]


def distances(model: Projection, block: Any, first: int, threads: int) -> Array:
    return apply(model, block, first, threads, "own")[1]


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


def _apply_after_filling(
    model: Projection, block: Any, first: int, threads: int, units: str | None
) -> tuple[Array, Any]:
    filling = model._replace(missing_code=math.nan)
    plain, pieces = filling._replace(ridges=None), []
    for start, rows in dense_slices(block, model.missing_code):
        # An infinity leaves its row's gaps NaN. Those count as the centre, so only it is refused.
        core.fill_gaps(rows, filling, rows, threads)
        pieces.append(apply(plain, rows, first + start, threads, units))
    found, distances = zip(*pieces, strict=True)
    return np.concatenate(found), units and np.concatenate(distances)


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


def lengths(rows: Array) -> Array:
    """Euclidean lengths of rows, whose squares need not be in range."""
    return core.lengths(rows)


def with_sign_rule(rows: Array, dtype: np.dtype[Any]) -> tuple[Array, Array]:
    """The rows as cpp/src/linalg/sign_rule.hpp turns them, and the phases that they were divided
    by."""
    turned = np.array(rows, np.result_type(rows.dtype, np.float64), order="C")
    in_float = np.finfo(dtype).bits == 32
    phases = core.apply_sign_rule(turned.reshape(-1, rows.shape[-1]), in_float)
    return turned.astype(dtype, copy=False), phases.reshape(rows.shape[:-1])


def peak_phases(rows: Array) -> Array:
    return with_sign_rule(rows, rows.dtype)[1].astype(rows.dtype)
