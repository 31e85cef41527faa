"""`topsvd.svd`."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from topsvd import _request as check
from topsvd._dispatch import solve
from topsvd._inputs import as_given, open_real_or_complex
from topsvd._inputs.arrays import widened
from topsvd._inputs.base import Matrix
from topsvd._native import Request
from topsvd._progress import Progress
from topsvd._result import SVDResult
from topsvd._solve import Decomposition, warn_if_unconverged
from topsvd._stack import first_member, is_stack, solve_stack


def svd(
    X: Any,
    k: int | None = None,
    *,
    energy: float | None = None,
    method: str = "auto",
    center: Any = False,
    scale: Any = False,
    missing: str | None = None,
    missing_values: float | None = None,
    covariates: Any = None,
    tol: float | None = None,
    max_passes: int | None = None,
    start: Any = None,
    compute_u: bool = True,
    random_state: int | np.random.Generator | np.random.RandomState | None = None,
    n_threads: int | None = None,
    progress: bool | Callable[[Progress], object] = False,
) -> SVDResult:
    """The k largest singular values of X, with their vectors, checked against `tol`.

    Parameters
    ----------
    X : matrix of shape (n, p)
        An array, sparse matrix, data frame, LinearOperator, array on disk or Dask array. The
        first two and the operator may be complex, and `Vt` is then V's conjugate transpose. An
        array of shape (..., n, p) is a stack of matrices, each of which is solved by itself.
    k : int
        How many values to find, from 1 to min(n, p).
    energy : float in (0, 1]
        Instead of `k`: the fewest components that keep this share of the sum of squares.
        1 gives the numerical rank.
    method : {"auto", "power", "randomized", "krylov", "gram", "full"}
        All are held to the same `tol`, and "auto" picks the one that should be quickest.
    center : bool or (p,) array
        Subtract the column means, or these values. A Series or a DataArray is matched to X's
        columns by label, here and in `scale`. Both may be NaN for a column with nothing observed.
    scale : bool, "binomial" or (p,) array
        Divide by the columns' standard deviations (n - 1), by ``sqrt(m * (1 - m / 2))`` for a mean
        dosage m, or by these values. "binomial" refuses entries outside [0, 2]. A column that is
        constant, or within 8 eps of it, is divided by 1. An infinite divisor gives no weight.
    missing : {None, "mean", "fit"}
        A missing entry is refused, counts as its column's centre, or counts as its expected value
        given the rest of its row. NaN, masked entries and nulls are missing.
    missing_values : number
        A further value that means missing. An infinity never does.
    covariates : matrix of shape (n, q)
        Decompose what is left of each column after least squares on these columns, and on a
        constant if `center` is true. ``scale=True`` then uses the deviations of what is left.
    tol : float in [0, 1)
        The residual allowed, relative to each value: by default 1e-6 for float64 results and
        1e-4 for float32. 0 asks for the rounding floor.
    max_passes : int
        A cap on reads of X, all counted.
    start : (m, p) array
        Rows to start from, such as an earlier result's `Vt`. The first k are used.
    compute_u : bool
        If False, U is None and is never stored.
    random_state : int, Generator or RandomState
        None is a fixed seed.
    n_threads : int
        From 1 to 1,024. None is what the process is allowed.
    progress : bool or callable
        True draws a bar. A callable gets a record (passes, bytes_read, residual) for each pass.

    Raises
    ------
    ValueError
        For a bad argument or a non-finite entry, which it names.
    MemoryError
        If a workspace cannot fit. It gives the size.

    Warns
    -----
    ConvergenceWarning
        If `tol` was not reached. The result is then the best so far.

    Examples
    --------
    >>> import topsvd
    >>> U, s, Vt = topsvd.svd([[3.0, 0.0], [0.0, 4.0], [0.0, 0.0]], 1)
    >>> s
    array([4.])
    """
    X = as_given(X, missing_values)
    matrix = open_real_or_complex(first_member(X) if is_stack(X) else X, missing_values)
    if (k is None) == (energy is None):
        raise ValueError("give either k, the number of components, or energy, the share to keep")
    compute_u = check.flag("compute_u", compute_u)
    request = Request(
        k=0 if k is None else check.integer("k", k, 1, min(matrix.shape)),
        energy=0.0 if energy is None else _share(energy),
        method=check.choice("method", method, check.METHODS),
        tol=check.tolerance(tol),
        max_passes=check.pass_cap(max_passes),
        start=check.start_rows(start, matrix.shape[1], matrix.dtype),
        compute_u=compute_u and not matrix.completes_u(),
        seed=check.seed_from(random_state),
        threads=check.thread_count(n_threads),
        **check.standardization(matrix, center, scale, missing, missing_values),
    )
    if is_stack(X):
        if covariates is not None:
            raise ValueError("covariates cannot be combined with a stack; solve each matrix apart")
        X = widened(X, matrix.dtype, missing_values)
        return solve_stack(X, request, progress, partial(_of_member, request))
    found = solve(matrix, request, progress, covariates)
    warn_if_unconverged(found, request, stacklevel=2)
    return result_of(found, matrix, request, compute_u)


def _of_member(request: Request, member: Any) -> SVDResult:
    matrix = open_real_or_complex(member)
    return result_of(solve(matrix, request, False), matrix, request, request.compute_u)


def result_of(found: Decomposition, matrix: Matrix, request: Request, compute_u: bool) -> SVDResult:
    model, real = found.projection(request), found.Vt.real.dtype
    with np.errstate(over="ignore"):
        residuals = found.residuals.astype(real)
    return SVDResult(
        U=matrix.left_vectors(found.U, model, request.threads) if compute_u else None,
        s=found.s.astype(real),
        Vt=found.Vt,
        residuals=residuals,
        converged=found.converged,
        passes=found.passes,
        method=found.method,
        mean=model.centre,
        scale=model.scale,
        frobenius_error=None if math.isnan(found.frobenius_error) else found.frobenius_error,
    )


def _share(energy: Any) -> float:
    share = check.real("energy", energy, "a share in (0, 1]")
    if not 0 < share <= 1:
        raise ValueError(f"energy={energy} is out of range; use a share in (0, 1]")
    return share
