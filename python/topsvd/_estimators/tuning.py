"""Turns the solver arguments that PCA and TruncatedSVD share into a request."""

from typing import Any

import numpy as np

from topsvd import _request as check
from topsvd._native import Request

_SOLVERS = {name: name for name in check.METHODS} | {"arpack": "krylov", "covariance_eigh": "gram"}


def method_of(name: str, solver: Any) -> str:
    return _SOLVERS[check.choice(name, solver, _SOLVERS)]


def tuned(request: Request, estimator: Any, n_features: int) -> Request:
    """Completes a request that has its k or energy, its method and any power steps."""
    check.choice(
        "power_iteration_normalizer", estimator.power_iteration_normalizer, check.NORMALIZERS
    )
    oversamples = check.integer("n_oversamples", estimator.n_oversamples, 1)
    previous: Any = getattr(estimator, "components_", None)
    warm = check.flag("warm_start", estimator.warm_start) and np.shape(previous)[1:] == (
        n_features,
    )
    return request._replace(
        tol=check.tolerance(estimator.tol),
        max_passes=check.pass_cap(estimator.max_passes),
        oversamples=oversamples,
        start=previous if warm else None,
        seed=check.seed_from(estimator.random_state),
        threads=check.thread_count(estimator.n_threads),
    )
