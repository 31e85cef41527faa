"""`topsvd.eigh` and its result."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from topsvd import _request as check
from topsvd._eigenpairs import ENDS, eigenpairs
from topsvd._inputs import open_matrix
from topsvd._inputs.base import Matrix
from topsvd._native import Array, Request, result_dtype
from topsvd._optional import is_instance
from topsvd._progress import Progress, reporter
from topsvd._solve import report_unconverged


@dataclass(frozen=True, eq=False)
class EighResult:
    """Eigenpairs, the most wanted first. It unpacks as ``values, vectors``.

    Attributes
    ----------
    values : (k,) array
    vectors : (n, k) array
    residuals : (k,) array
        ``||A v - l v||``. A true eigenvalue lies that near.
    converged : bool
        Whether every residual is at most ``tol * |l| + 100 * eps * ||A||``.
    passes : int
    """

    values: Array
    vectors: Array
    residuals: Array
    converged: bool
    passes: int

    def __iter__(self) -> Iterator[Array]:
        return iter((self.values, self.vectors))

    def __getitem__(self, index: int | slice) -> Any:
        return (self.values, self.vectors)[index]


def eigh(
    A: Any,
    k: int,
    *,
    which: str = "largest",
    sigma: float | None = None,
    tol: float | None = None,
    max_passes: int | None = None,
    start: Any = None,
    random_state: int | np.random.Generator | np.random.RandomState | None = None,
    n_threads: int | None = None,
    progress: bool | Callable[[Progress], object] = False,
) -> EighResult:
    """k eigenvalues of a real symmetric matrix, with their vectors, checked against `tol`.

    The result unpacks as ``values, vectors``, with the most wanted first and the vectors in
    columns. It also has `residuals`, `converged` and `passes`.

    Parameters
    ----------
    A : matrix of shape (n, n)
        An array, a sparse matrix or a LinearOperator, which needs only `matvec`. It need not be
        definite, but one that is further from symmetric than `tol` is refused.
    k : int
        From 1 to n.
    which : {"largest", "smallest", "magnitude"}
        The highest values, the lowest, or those furthest from zero.
    sigma : float
        In place of `which`: the values nearest this one, the nearest first. A must be in memory,
        since A less this shift is factorised. The shift may be an eigenvalue.
    start : (n, m) array
        Columns to start from, such as an earlier result's `vectors`.
    tol, max_passes, random_state, n_threads, progress
        As in `topsvd.svd`.

    Examples
    --------
    >>> import topsvd
    >>> values, vectors = topsvd.eigh([[1.0, 2.0], [2.0, 1.0]], 1, which="smallest")
    >>> values
    array([-1.])
    """
    matrix = _open(A)
    request = Request(
        k=check.integer("k", k, 1, min(matrix.shape)),
        tol=check.tolerance(tol),
        max_passes=check.pass_cap(max_passes),
        start=_start_rows(start, matrix.shape[1]),
        seed=check.seed_from(random_state),
        threads=check.thread_count(n_threads),
    )
    check.choice("which", which, ENDS)
    with reporter(progress) as report:
        if sigma is None:
            found = eigenpairs(matrix, request, which, report)
        else:
            from topsvd._shift_invert import nearest

            found = nearest(matrix, request, _shift(sigma, which), report)
    values, rows, residuals, reason, passes = found
    if reason != "converged":
        advice = (
            "raise max_passes or tol"
            if reason == "pass_limit"
            else "make A exactly symmetric, or raise tol"
        )
        report_unconverged(
            f"eigh stopped after {passes} passes without confirming its answer; the largest "
            f"residual is {residuals.max():.1e}, beside values of up to {abs(values).max():.1e}: "
            f"{advice}",
            stacklevel=2,
        )
    dtype = result_dtype(matrix.dtype)
    values, vectors, residuals = (x.astype(dtype, copy=False) for x in (values, rows.T, residuals))
    return EighResult(values, vectors, residuals, reason == "converged", passes)


def _shift(sigma: Any, which: str) -> float:
    if not math.isfinite(shift := check.real("sigma", sigma, "None or a number")):
        raise ValueError(f"sigma={sigma} is not finite; give a number")
    if which != "largest":
        raise ValueError("give sigma or which, not both")
    return shift


def _open(A: Any) -> Matrix:
    if not is_instance(A, "scipy.sparse.linalg", "LinearOperator"):
        return open_matrix(A)
    from topsvd._inputs.linear_operator import SymmetricMatrixFree

    return SymmetricMatrixFree(A)


def _start_rows(start: Any, size: int) -> Array | None:
    if start is None:
        return None
    columns = check.real_array("start", start)
    if columns.ndim not in (1, 2) or len(columns) != size:
        raise ValueError(
            f"start has shape {columns.shape}; it needs columns of {size} entries, as vectors has"
        )
    return np.atleast_2d(columns.T)
