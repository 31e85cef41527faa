"""The one call into the core's solvers."""

import logging
import math
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from topsvd._inputs.base import Matrix
from topsvd._native import Array, Projection, Request, core

_LOGGER = logging.getLogger("topsvd")


class ConvergenceWarning(UserWarning):
    """A result did not reach `tol`. Its residuals say how near it came."""


raises_if_unconverged = ContextVar("raises_if_unconverged", default=False)
"""For a caller that has another way to the answer. A warnings filter would hold for every
thread."""


def report_unconverged(message: str, stacklevel: int) -> None:
    if raises_if_unconverged.get():
        raise ConvergenceWarning(message)
    warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel + 1)


class Decomposition(NamedTuple):
    """topsvd::Decomposition. U and Vt have the results' dtype; the rest is float64."""

    U: Array | None
    s: Array
    Vt: Array
    residuals: Array
    centre: Array
    centre_remainder: Array
    scale: Array
    deviations: Array
    norm: float
    frobenius_error: float
    resolution: float
    reason: str
    passes: int
    method: str
    noise: float | None = None
    """In place of `noise_value`'s own, where filled gaps hide some of the noise."""

    @property
    def converged(self) -> bool:
        return self.reason == "converged"

    def judged_by(self, tol: float, floor: float) -> "Decomposition":
        """For a solve that aimed below `tol`, or whose residuals have changed since."""
        if self.reason not in ("converged", "rounding"):
            return self
        within = core.keeps_contract(self.s, self.residuals, tol, floor)
        return self._replace(reason="converged" if within else "rounding")

    def projection(self, request: Request) -> Projection:
        """From X's rows to U times s."""
        return Projection(
            self.Vt,
            self.centre if request.centers else None,
            self.scale if request.scales else None,
            fill=None if request.missing is None else self.centre,
            missing_code=np.nan if request.missing_value is None else request.missing_value,
            centre_remainder=self.centre_remainder if request.centers else None,
        )


def noise_value(found: Decomposition, count: int, rank: int) -> float:
    """The root mean square of the singular values after the first `count`."""
    if found.noise is not None:
        return found.noise
    tail = math.hypot(found.frobenius_error, *found.s.tolist()[count:])
    return tail / math.sqrt(rank - count) if count < rank else 0 * tail


def plan_logger() -> Callable[[str], None] | None:
    return _LOGGER.debug if _LOGGER.isEnabledFor(logging.DEBUG) else None


def decompose(
    matrix: Matrix, request: Request, report: Callable[[int, int, float], Any] | None = None
) -> Decomposition:
    log = plan_logger()
    try:
        return Decomposition(**core.decompose(matrix.source(request.threads), request, report, log))
    except ValueError as error:
        matrix.explain(error)
        raise


def warn_if_unconverged(found: Decomposition, request: Request, stacklevel: int) -> None:
    if found.reason in ("converged", "power_step_limit"):
        return
    with np.errstate(over="ignore"):
        relative = found.residuals / np.maximum(found.s, max(found.resolution, 1e-300))
    state = f"the largest residual is {relative.max():.1e} of its singular value"
    if found.reason == "fill_moving":
        state, advice = (
            "the filled entries were still moving",
            "lower k, or raise max_passes or tol",
        )
    elif found.reason == "pass_limit" and request.max_passes is not None:
        advice = "raise max_passes or tol"
    elif request.method in ("power", "randomized"):
        advice = "use the default method, or raise tol"
    elif np.isnan(found.norm):  # Only a LinearOperator hides its norm.
        advice = "give it float64 products, check that rmatvec is matvec's transpose, or raise tol"
    elif found.reason == "pass_limit":
        advice = "raise max_passes or tol"
    else:
        advice = "rounding is the limit, so raise tol or give float64 entries"
    report_unconverged(
        f"method {found.method!r} stopped after {found.passes} passes without confirming its "
        f"answer; {state}: {advice}",
        stacklevel + 1,
    )
