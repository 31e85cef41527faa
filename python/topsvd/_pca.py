"""`topsvd.PCA`."""

import math
import numbers
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from topsvd import _request as check
from topsvd._centred import CentredProjector, centred_state
from topsvd._engine import decompose, warn_if_unconverged
from topsvd._inputs import open_matrix
from topsvd._minka import most_likely_rank
from topsvd._model import Model
from topsvd._sweeps import Array
from topsvd._tuning import method_of, power_steps_of, tuned


class PCA(CentredProjector):
    """Principal component analysis, checked against a stated accuracy.

    A drop-in for scikit-learn's `PCA`.

    Parameters
    ----------
    n_components : int, float, "mle" or None
        A count, a share of the variance in (0, 1), Minka's estimate, or all.
    whiten : bool
        Give the scores unit variance. A component that is only rounding noise scores zero.
    svd_solver : str
        A `method` of `topsvd.svd`, or scikit-learn's "arpack" or "covariance_eigh".
    center, scale, tol, max_passes, random_state, n_threads, progress
        As in `topsvd.svd`.
    iterated_power : int or "auto"
        An integer caps the power steps of the "randomized" solver, with no warning.
    n_oversamples : int
        The fewest extra vectors that the "randomized" solver carries.
    warm_start : bool
        Start from the components of the fit before.
    copy, power_iteration_normalizer
        Accepted, without effect: X is never modified, and every block is orthonormal.

    Attributes
    ----------
    components_, explained_variance_, explained_variance_ratio_, singular_values_, mean_, \
n_components_, n_samples_, noise_variance_, n_features_in_, feature_names_in_
        As in scikit-learn.
    scale_ : array or None
    loadings_ : array, shaped like `components_`
    residuals_, converged_
        As in `topsvd.SVDResult`.
    n_iter_ : int
        Passes over X.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from topsvd import PCA
    >>> PCA(2).fit(load_iris().data).explained_variance_ratio_.round(3)
    array([0.925, 0.053])
    """

    __module__ = "topsvd"
    _FITTED: ClassVar[tuple[str, ...]] = (*CentredProjector._FITTED, "n_samples_")

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float | None = None,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
        center: bool = True,
        scale: bool = False,
        max_passes: int | None = None,
        warm_start: bool = False,
        n_threads: int | None = None,
        progress: Any = False,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.center = center
        self.scale = scale
        self.max_passes = max_passes
        self.warm_start = warm_start
        self.n_threads = n_threads
        self.progress = progress

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Find the components. A row's `sample_weight` is the number of times that it counts."""
        matrix = open_matrix(X)
        rows, columns = matrix.shape
        check.flag("copy", self.copy)
        check.flag("whiten", self.whiten)
        k, energy = self._size_wanted(rows, columns)
        request = check.Request(
            k=k,
            energy=energy,
            method=method_of("svd_solver", self.svd_solver),
            center=check.flag("center", self.center),
            scale=check.flag("scale", self.scale),
            power_steps=power_steps_of("iterated_power", self.iterated_power),
            weights=check.row_weights(sample_weight, rows),
        )
        request = tuned(request, self, columns)
        found = decompose(matrix, request, self.progress)

        samples = rows if sample_weight is None else float(request.weights.sum())
        count = 0 if self.n_components == 0 else len(found.s)
        if self.n_components == "mle":
            count = most_likely_rank(found.s, samples)
        state = centred_state(
            found,
            count,
            samples=samples,
            rank=min(math.ceil(samples), columns),
            mean=found.mean if self.center else np.zeros(columns),
            scale=found.scale if self.scale else None,
            magnitudes=np.hypot(found.mean, found.deviations),
        )
        self._check_columns(X, matrix, reset=True)
        self.__dict__.update(state, n_samples_=rows)
        warn_if_unconverged(found, request, stacklevel=2)
        return self

    def score_samples(self, X: Any) -> Any:
        """Each row's log-likelihood under the probabilistic PCA model."""
        matrix, model = self._open_fitted(X), self._model()._replace(gains=None)
        function = partial(_log_likelihoods, model, *self._gaussian(invertible=True))
        threads = check.thread_count(self.n_threads)
        return matrix.map_rows(function, (), model.dtype_for(matrix.dtype), threads)

    def score(self, X: Any, y: object = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean(dtype=np.float64))

    def _size_wanted(self, rows: int, columns: int) -> tuple[int, float]:
        """The request's k and energy."""
        wanted, most = self.n_components, min(rows, columns)
        if wanted is None:
            return most, 0.0
        if isinstance(wanted, str) and wanted == "mle":
            if rows < columns:
                raise ValueError("n_components='mle' is only supported if n_samples >= n_features")
            return most, 0.0
        if isinstance(wanted, numbers.Integral) and check.is_integer(wanted):
            if 0 <= int(wanted) <= most:
                return max(int(wanted), 1), 0.0
        elif isinstance(wanted, float | np.floating) and 0 < wanted < 1:
            return 0, float(wanted)
        raise check.ArgumentTypeError(
            f"n_components={wanted!r} must be between 0 and min(n_samples, n_features)={most} "
            f"(n_samples={rows}, n_features={columns}), a share in (0, 1), 'mle' or None"
        )


def _log_likelihoods(
    model: Model, variances: Array, noise: float, block: Any, threads: int
) -> Array:
    columns = block.shape[1]
    distances = (model.scores(block, threads) ** np.float64(2) / variances).sum(axis=1)
    log_volume = np.log(variances).sum()
    if len(variances) < columns:
        distances += model.errors(block, threads, standardized=True) ** 2 / noise
        log_volume += (columns - len(variances)) * np.log(noise)
    if model.scale is not None:
        log_volume += 2 * np.log(model.scale).sum()
    return -0.5 * (distances + log_volume + columns * np.log(2 * np.pi))
