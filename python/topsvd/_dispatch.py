"""Sends a request to the core, or to one of the two layers around it."""

from typing import Any

from topsvd._completion import complete
from topsvd._complex import decompose_complex
from topsvd._inputs.base import Matrix
from topsvd._inputs.complex import Complex
from topsvd._native import Request
from topsvd._progress import reporter
from topsvd._solve import Decomposition, decompose


def solve(matrix: Matrix, request: Request, progress: Any) -> Decomposition:
    """Any request, with its progress shown."""
    solver: Any = complete if request.missing == "fit" else decompose
    solver = decompose_complex if type(matrix) is Complex else solver
    if progress is False:
        return solver(matrix, request, None)
    with reporter(progress) as report:
        return solver(matrix, request, report)
