"""`topsvd.svd` and its result."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from topsvd import _request as check
from topsvd._completion import solve
from topsvd._inputs import open_matrix
from topsvd._native import Array, Request
from topsvd._progress import Progress
from topsvd._solve import warn_if_unconverged


@dataclass(frozen=True, eq=False, repr=False)
class SVDResult:
    """The leading singular triplets of A, which is X after centring and scaling.

    It unpacks as ``U, s, Vt``.

    Attributes
    ----------
    U : (n, k) array, or None without `compute_u`
    s : (k,) array, descending
    Vt : (k, p) array
    residuals : (k,) array
        Bounds on ``max(||A v - s u||, ||A.T u - s v||)``. A true singular value lies that near.
    converged : bool
        Whether every residual is at most ``tol * s[i] + 100 * eps * s[0]``.
    passes : int
        Reads of X.
    method : str
    mean, scale : (p,) float64 arrays, or None where not asked for
    frobenius_error : float, or None for a LinearOperator
        ``||A - U diag(s) Vt||_F``.
    """

    U: Any
    s: Array
    Vt: Array
    residuals: Array
    converged: bool
    passes: int
    method: str
    mean: Array | None
    scale: Array | None
    frobenius_error: float | None

    def __iter__(self) -> Iterator[Any]:
        return iter((self.U, self.s, self.Vt))

    def __getitem__(self, index: int | slice) -> Any:
        return (self.U, self.s, self.Vt)[index]

    def __repr__(self) -> str:
        return (
            f"SVDResult(k={len(self.s)}, method={self.method!r}, converged={self.converged}, "
            f"passes={self.passes}, s={np.array2string(self.s, precision=4, threshold=6)})"
        )

    def reconstruct(self) -> Any:
        """The best rank-k approximation, in X's own units."""
        if self.U is None:
            raise ValueError("reconstruct() needs U; call svd with compute_u=True")
        patterns = self.Vt if self.scale is None else (self.Vt * self.scale).astype(self.Vt.dtype)
        approximation = (self.U * self.s) @ patterns
        if self.mean is not None:
            approximation += self.mean.astype(self.Vt.dtype)
        return approximation


SVDResult.__module__ = "topsvd"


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
        An array, sparse matrix, data frame, LinearOperator, array on disk or Dask array.
    k : int
        From 1 to min(n, p).
    energy : float in (0, 1]
        Instead of `k`: the fewest components that keep this share of the sum of squares.
        1 gives the numerical rank.
    method : {"auto", "power", "randomized", "krylov", "gram", "full"}
    center : bool or (p,) array
        Subtract the column means, or these values.
    scale : bool, "binomial" or (p,) array
        Divide by the columns' standard deviations (n - 1), by ``sqrt(m * (1 - m / 2))`` for a mean
        dosage m, or by these values. A column for which that is 0 is divided by 1.
    missing : {None, "mean", "fit"}
        A missing entry is refused, counts as its column's centre, or counts as the rank-k model's
        own value there. NaN, masked entries and nulls are missing.
    missing_values : number
        A further value that means missing.
    tol : float in [0, 1)
        The residual allowed, relative to each value: by default 1e-6 for float64 results and
        1e-4 for float32. 0 asks for the rounding floor.
    max_passes : int
        A cap on reads of X, all counted.
    start : (m, p) array
        Rows to start from, such as an earlier result's `Vt`. The first k are used.
    compute_u : bool
    random_state : int, Generator or RandomState
        None is a fixed seed.
    n_threads : int
        None is what the process is allowed.
    progress : bool or callable
        True draws a bar. A callable gets a record (passes, bytes_read, residual) for each pass.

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
    matrix = open_matrix(X)
    if (k is None) == (energy is None):
        raise ValueError("give either k, the number of components, or energy, the share to keep")
    compute_u = check.flag("compute_u", compute_u)
    request = Request(
        k=0 if k is None else check.integer("k", k, 1, min(matrix.shape)),
        energy=0.0 if energy is None else _share(energy),
        method=check.choice("method", method, check.METHODS),
        tol=check.tolerance(tol),
        max_passes=check.pass_cap(max_passes),
        start=check.start_rows(start, matrix.shape[1]),
        compute_u=compute_u and not matrix.completes_u(),
        seed=check.seed_from(random_state),
        threads=check.thread_count(n_threads),
    )
    request = check.standardized(
        request, matrix.shape[1], matrix.dtype, center, scale, missing, missing_values
    )
    found = solve(matrix, request, progress)
    warn_if_unconverged(found, request, stacklevel=2)
    model = found.projection(request)
    with np.errstate(over="ignore"):
        residuals = found.residuals.astype(found.Vt.dtype)
    return SVDResult(
        U=matrix.left_vectors(found.U, model, request.threads) if compute_u else None,
        s=found.s.astype(found.Vt.dtype),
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
