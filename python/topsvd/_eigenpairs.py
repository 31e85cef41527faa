"""The one call into the core's symmetric solver."""

from collections.abc import Callable
from typing import Any, NamedTuple

from topsvd._inputs.base import Matrix
from topsvd._native import Array, Request, core
from topsvd._solve import plan_logger

ENDS = ("largest", "smallest", "magnitude")


class Eigenpairs(NamedTuple):
    """topsvd::Eigenpairs, in float64."""

    values: Array
    rows: Array
    """One vector in each."""
    residuals: Array
    reason: str
    passes: int


def eigenpairs(
    matrix: Matrix,
    request: Request,
    which: str,
    report: Callable[[int, int, float], Any] | None = None,
) -> Eigenpairs:
    source = matrix.source(request.threads)
    return Eigenpairs(**core.eigenpairs(source, request, which, report, plan_logger()))
