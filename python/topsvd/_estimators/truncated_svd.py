"""`topsvd.TruncatedSVD`."""

import math
from typing import Any, Self

import numpy as np

from topsvd import _request as check
from topsvd._dispatch import solve
from topsvd._estimators.base import Projector
from topsvd._estimators.columns import feature_names_of, remember_columns
from topsvd._estimators.state import fitted
from topsvd._estimators.tuning import judged, method_of, tuning
from topsvd._inputs import open_matrix
from topsvd._inputs.base import Matrix
from topsvd._native import Array, Projection, Request
from topsvd._rows import lengths
from topsvd._solve import Decomposition, warn_if_unconverged


class TruncatedSVD(Projector):
    """The truncated SVD of uncentred data, checked against a stated accuracy.

    A drop-in for scikit-learn's `TruncatedSVD`.

    Parameters
    ----------
    n_components : int
    algorithm : str
        A `method` of `topsvd.svd`, or scikit-learn's "arpack".
    n_iter : int or None
        An integer caps the power steps of the "randomized" solver, with no warning. It also makes
        "auto" choose that solver.
    n_oversamples, power_iteration_normalizer, warm_start
        As in `topsvd.PCA`.
    tol, max_passes, random_state, n_threads, progress
        As in `topsvd.svd`.

    Notes
    -----
    It has the attributes of `topsvd.PCA`, but for `mean_`, `scale_`, `noise_variance_` and
    `n_samples_`.

    Examples
    --------
    >>> from topsvd import TruncatedSVD
    >>> TruncatedSVD(1).fit([[3.0, 0.0], [0.0, 4.0]]).singular_values_
    array([4.])
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        algorithm: str = "auto",
        n_iter: int | None = None,
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
        tol: float | None = None,
        max_passes: int | None = None,
        warm_start: bool = False,
        n_threads: int | None = None,
        progress: Any = False,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.n_iter = n_iter
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.tol = tol
        self.max_passes = max_passes
        self.warm_start = warm_start
        self.n_threads = n_threads
        self.progress = progress

    def fit(self, X: Any, y: object = None) -> Self:
        """Find the components."""
        self._fit(open_matrix(X))
        return self

    def _fit(self, matrix: Matrix) -> None:
        rows, columns = matrix.shape
        names = feature_names_of(matrix)
        k = check.integer("n_components", self.n_components, 1)
        if k > columns:
            raise ValueError(f"n_components={k} must be at most n_features={columns}")
        method = method_of("algorithm", self.algorithm)
        steps = check.power_steps("n_iter", self.n_iter)
        if method == "auto" and steps is not None:
            method = "randomized"
        request = Request(
            k=min(k, rows),
            method=method,
            power_steps=steps,
            needs_error=False,
            **tuning(self, self.algorithm, columns),
        )
        found = judged(self, solve(matrix, request, self.progress))

        deviations, passes = _deviations_of_scores(matrix, found, request)
        total = math.nan if math.isnan(found.norm) else float(lengths(found.deviations[None])[0])
        self._adopt(fitted(found._replace(passes=passes), len(found.s), deviations, total))
        self._lay_out_for(matrix)
        remember_columns(self, matrix, names)
        warn_if_unconverged(found, request, stacklevel=3)


def _deviations_of_scores(
    matrix: Matrix, found: Decomposition, request: Request
) -> tuple[Array, int]:
    """A score's variance is its mean square less its squared mean. Where that difference cancels,
    one more pass measures it. Returns the passes in all, too."""
    V = found.Vt.astype(np.float64)
    sizes = found.s / math.sqrt(matrix.shape[0])
    shares = np.divide(V @ found.centre, sizes, out=np.zeros_like(sizes), where=sizes > 0)
    left = np.maximum(1 - shares**2, 0)
    deviations = sizes * np.sqrt(left)
    cancelled = (left < np.finfo(found.Vt.dtype).eps ** 0.4) & (found.s > found.resolution)
    if not cancelled.any() or found.passes == request.max_passes:
        return deviations, found.passes
    scores = np.asarray(matrix.scores(Projection(V[cancelled], found.centre), request.threads))
    deviations[cancelled] = lengths((scores - scores.mean(axis=0)).T) / math.sqrt(len(scores))
    return deviations, found.passes + 1
