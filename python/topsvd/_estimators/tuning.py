"""Checks the solver arguments that PCA and TruncatedSVD share."""

from typing import Any

import numpy as np

from topsvd import _request as check
from topsvd._native import contract
from topsvd._solve import Decomposition

_EXACT_SOLVERS = {"arpack": "krylov", "covariance_eigh": "gram"}
"""scikit-learn's names, which there stand for an answer at the rounding floor."""
_SOLVERS = {name: name for name in check.METHODS} | _EXACT_SOLVERS


def method_of(name: str, solver: Any) -> str:
    return _SOLVERS[check.choice(name, solver, _SOLVERS)]


def tuning(estimator: Any, solver: str, n_features: int) -> dict[str, Any]:
    """Those fields of a Request."""
    normalizer, start = estimator.power_iteration_normalizer, None
    check.choice("power_iteration_normalizer", normalizer, check.NORMALIZERS)
    if check.flag("warm_start", estimator.warm_start):
        previous: Any = getattr(estimator, "components_", None)
        start = previous if np.shape(previous)[1:] == (n_features,) else None
    tol = check.tolerance(estimator.tol)
    return {
        "tol": 0.0 if tol is None and solver in _EXACT_SOLVERS else tol,
        "max_passes": check.pass_cap(estimator.max_passes),
        "oversamples": check.integer("n_oversamples", estimator.n_oversamples, 1),
        "start": start,
        "seed": check.seed_from(estimator.random_state),
        "threads": check.thread_count(estimator.n_threads),
    }


def judged(estimator: Any, found: Decomposition) -> Decomposition:
    """An exact solver aims at the rounding floor, but need only reach the estimator's own `tol`."""
    if found.reason == "rounding" and estimator.tol is None:
        return found.judged_by(*contract(None, found.Vt.dtype))
    return found
