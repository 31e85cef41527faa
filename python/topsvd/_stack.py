"""`topsvd.svd` of an array of shape (..., n, p)."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from topsvd._lapack import by_lapack, suits_lapack
from topsvd._native import Array, Request, core
from topsvd._progress import reporter
from topsvd._request import METHODS
from topsvd._result import SVDResult
from topsvd._solve import ConvergenceWarning


def is_stack(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.ndim > 2


def first_member(X: Array) -> Array:
    empty = math.prod(X.shape[:-2]) == 0
    return np.zeros(X.shape[-2:], X.dtype) if empty else X[(0,) * (X.ndim - 2)]


def solve_stack(
    X: Array, request: Request, progress: Any, solve_one: Callable[[Array], SVDResult]
) -> SVDResult:
    if request.k == 0:
        raise ValueError("a stack needs k: a share would keep a different number of each matrix")
    with reporter(progress) as report:
        needs_python = X.dtype.kind == "c" or np.ma.isMaskedArray(X) or request.missing == "fit"
        if X.dtype.char in "FD" and suits_lapack(X, request):
            flat = _all_by_lapack(X, request)
        else:
            flat = _in_turn(X, solve_one) if needs_python else _together(X, request)
        if report is not None and X.size > 0:
            worst = (flat["residuals"] / np.where(flat["s"] > 0, flat["s"], np.inf)).max()
            report(int(flat["passes"].max()), int(flat["passes"].mean() * X.nbytes), float(worst))
    for name, part in flat.items():
        flat[name] = None if part is None else part.reshape(X.shape[:-2] + part.shape[1:])
    result = SVDResult(**flat)
    if len(failed := np.argwhere(~result.converged)) > 0:
        at = tuple(failed[0].tolist())
        warnings.warn(
            f"{len(failed)} of the matrices did not converge; the first is {_name(at)}, whose "
            f"largest residual is {result.residuals[at].max():.1e}: raise max_passes or tol",
            ConvergenceWarning,
            stacklevel=3,
        )
    return result


def _together(X: Array, request: Request) -> dict[str, Any]:
    X = np.asarray(X)
    found = core.decompose_each(X, first_member(X), request)
    if "error" in found:
        at = np.unravel_index(found["member"], X.shape[:-2])
        raise ValueError(f"in {_name(at)}: {found['error']}")
    (rows, columns), (errors, passes, methods, converged) = X.shape[-2:], found["facts"].T
    return {
        "U": found["U"].reshape(-1, rows, request.k) if request.compute_u else None,
        "s": found["s"],
        "Vt": found["Vt"].reshape(-1, request.k, columns),
        "residuals": found["residuals"],
        "converged": converged == 1,
        "passes": passes.astype(int),
        "method": np.array(METHODS)[methods.astype(int)],
        "mean": found["mean"] if request.centers else None,
        "scale": found["scale"] if request.scales else None,
        "frobenius_error": errors.copy(),
    }


def _all_by_lapack(X: Array, request: Request) -> dict[str, Any]:
    found = by_lapack(X.reshape(-1, *X.shape[-2:]), request)
    real, count = X.real.dtype, len(found.s)
    return {
        "U": found.U,
        "s": found.s.astype(real),
        "Vt": found.Vt,
        "residuals": found.residuals.astype(real),
        "converged": np.full(count, found.converged),
        "passes": np.full(count, found.passes),
        "method": np.full(count, found.method),
        "mean": found.centre if request.centers else None,
        "scale": None,
        "frobenius_error": found.frobenius_error,
    }


def _in_turn(X: Array, solve_one: Callable[[Array], SVDResult]) -> dict[str, Any]:
    results = []
    for at in np.ndindex(X.shape[:-2]):
        try:
            results.append(vars(solve_one(X[at])))
        except ValueError as error:
            raise ValueError(f"in {_name(at)}: {error}") from None
    count, results = len(results), results or [vars(solve_one(first_member(X)))]
    return {
        name: None if part is None else np.array([own[name] for own in results])[:count]
        for name, part in results[0].items()
    }


def _name(at: tuple[Any, ...]) -> str:
    return f"matrix X[{', '.join(map(str, at))}]"
