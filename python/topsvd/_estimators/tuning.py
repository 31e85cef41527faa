"""Checks the solver arguments that PCA and TruncatedSVD share."""

from typing import Any

import numpy as np

from topsvd import _request as check

_SOLVERS = {name: name for name in check.METHODS} | {"arpack": "krylov", "covariance_eigh": "gram"}


def method_of(name: str, solver: Any) -> str:
    return _SOLVERS[check.choice(name, solver, _SOLVERS)]


def tuning(estimator: Any, n_features: int) -> dict[str, Any]:
    """Those fields of a Request."""
    normalizer, start = estimator.power_iteration_normalizer, None
    check.choice("power_iteration_normalizer", normalizer, check.NORMALIZERS)
    if check.flag("warm_start", estimator.warm_start):
        previous: Any = getattr(estimator, "components_", None)
        start = previous if np.shape(previous)[1:] == (n_features,) else None
    return {
        "tol": check.tolerance(estimator.tol),
        "max_passes": check.pass_cap(estimator.max_passes),
        "oversamples": check.integer("n_oversamples", estimator.n_oversamples, 1),
        "start": start,
        "seed": check.seed_from(estimator.random_state),
        "threads": check.thread_count(estimator.n_threads),
    }
