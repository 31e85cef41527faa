"""The one call into the core's solvers."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from topsvd import _core
from topsvd._matrix import Matrix
from topsvd._progress import reporter
from topsvd._request import Request
from topsvd._sweeps import Array


class ConvergenceWarning(UserWarning):
    """A result did not reach `tol`. Its residuals say how near it came."""

    __module__ = "topsvd"


class Decomposition(NamedTuple):
    """topsvd::Decomposition. U and Vt have the results' dtype; the rest is float64."""

    U: Array | None
    s: Array
    Vt: Array
    residuals: Array
    mean: Array
    scale: Array
    deviations: Array
    norm: float
    frobenius_error: float
    resolution: float
    converged: bool
    passes: int
    method: str


def decompose(matrix: Matrix, request: Request, progress: Any = False) -> Decomposition:
    with reporter(progress) as report:
        try:
            return Decomposition(**_core.decompose(matrix.source(request.threads), request, report))
        except ValueError:
            matrix.explain_refusal()
            raise


def warn_if_unconverged(found: Decomposition, request: Request, stacklevel: int) -> None:
    if found.converged or request.power_steps is not None:
        return
    relative = found.residuals / np.maximum(found.s, max(found.resolution, 1e-300))
    if request.max_passes is not None:
        advice = "raise max_passes or tol"
    elif request.method in ("power", "randomized"):
        advice = "use the default method, or raise tol"
    elif np.isnan(found.norm):  # Only a LinearOperator hides its norm.
        advice = "give it float64 products, check that rmatvec is matvec's transpose, or raise tol"
    else:
        advice = "rounding is the limit, so raise tol or give float64 entries"
    warnings.warn(
        f"method {found.method!r} stopped after {found.passes} passes without confirming its "
        f"answer; the largest residual is {relative.max():.1e} of its singular value: {advice}",
        ConvergenceWarning,
        stacklevel=stacklevel + 1,
    )
