"""Sends a request to the core, or to one of the layers around it."""

from functools import partial
from typing import Any

from topsvd._completion import complete
from topsvd._complex import decompose_complex
from topsvd._covariates import decompose_residuals
from topsvd._inputs.base import Matrix
from topsvd._inputs.complex import Complex
from topsvd._native import Request
from topsvd._progress import reporter
from topsvd._solve import Decomposition, decompose


def solve(matrix: Matrix, request: Request, progress: Any, covariates: Any = None) -> Decomposition:
    """Any request, with its progress shown."""
    solver: Any = complete if request.missing == "fit" else decompose
    solver = decompose_complex if type(matrix) is Complex else solver
    if covariates is not None:
        solver = partial(decompose_residuals, covariates)
    if progress is False:
        return solver(matrix, request, None)
    with reporter(progress) as report:
        return solver(matrix, request, report)
