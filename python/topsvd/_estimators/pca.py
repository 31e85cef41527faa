"""`topsvd.PCA`."""

import math
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from topsvd import _request as check
from topsvd import _rows
from topsvd._dispatch import solve
from topsvd._estimators.centred import CentredProjector
from topsvd._estimators.columns import feature_names_of, remember_columns
from topsvd._estimators.minka import most_likely_rank
from topsvd._estimators.state import centred_fitted
from topsvd._estimators.tuning import judged, method_of, tuning
from topsvd._inputs import open_matrix
from topsvd._inputs.base import Matrix
from topsvd._native import FLOAT64, Array, Projection, Request
from topsvd._solve import warn_if_unconverged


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
        A `method` of `topsvd.svd`, or scikit-learn's "arpack" or "covariance_eigh". Those two are
        exact there, so with ``tol=None`` they aim at the rounding floor.
    center, scale, missing, missing_values, tol, max_passes, random_state, n_threads, progress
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
    components_ : (k, p) array
        The directions, one in each row, with the greatest variance first.
    explained_variance_ : (k,) array
        The variance of each component's scores.
    explained_variance_ratio_ : (k,) array
        The same, as shares of the whole variance.
    singular_values_ : (k,) array
    mean_ : (p,) array
        What is subtracted from each column.
    scale_ : (p,) array or None
        What each column is then divided by.
    loadings_ : (k, p) array
        The components, each times the standard deviation of its scores.
    noise_variance_ : float
        The mean variance along the directions that were left out.
    n_components_ : int
    n_samples_ : int
    n_features_in_ : int
    feature_names_in_ : (p,) array of str
        Only where X has names for its columns.
    residuals_ : (k,) array
        A true singular value lies within this distance of each of ours.
    converged_ : bool
        Whether all the residuals are within `tol`.
    n_iter_ : int
        Passes over X.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from topsvd import PCA
    >>> PCA(2).fit(load_iris().data).explained_variance_ratio_.round(3)
    array([0.925, 0.053])
    """

    # scikit-learn's PCA takes no weights, so a pipeline that routes them means a later step.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"sample_weight": False}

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
        center: Any = True,
        scale: Any = False,
        missing: str | None = None,
        missing_values: float | None = None,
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
        self.missing = missing
        self.missing_values = missing_values
        self.max_passes = max_passes
        self.warm_start = warm_start
        self.n_threads = n_threads
        self.progress = progress

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Find the components. A row's `sample_weight` is the number of times that it counts."""
        matrix = open_matrix(X, self.missing_values)
        rows, columns = matrix.shape
        names = feature_names_of(matrix)
        request = self._request(matrix, sample_weight)
        found = judged(self, solve(matrix, request, self.progress))

        samples, rank = request.samples_and_rank(matrix.shape)
        count = 0 if self.n_components == 0 else len(found.s)
        if self.n_components == "mle":
            count = most_likely_rank(found.s, samples)
        state = centred_fitted(
            found,
            count,
            samples=samples,
            rank=rank,
            mean=found.centre if request.centers else np.zeros(columns),
            scale=found.scale if request.scales else None,
            magnitudes=np.hypot(found.centre, found.deviations),
        )
        self._adopt(state)
        self._lay_out_for(matrix)
        self.n_samples_ = rows
        self.__dict__.pop("_fill", None)
        self.__dict__.pop("_weighted", None)
        if request.weights is not None:
            self._weighted = True
        if request.missing == "mean" and not request.centers:
            self._fill = found.centre
        remember_columns(self, matrix, names)
        warn_if_unconverged(found, request, stacklevel=2)
        return self

    def _request(self, matrix: Matrix, sample_weight: Any) -> Request:
        rows, columns = matrix.shape
        check.flag("copy", self.copy)
        check.flag("whiten", self.whiten)
        k, energy = self._size_wanted(rows, columns)
        if self.missing == "fit" and not check.is_integer(self.n_components):
            raise ValueError("missing='fit' needs an integer n_components; give one")
        how = self.center, self.scale, self.missing, self.missing_values
        return Request(
            k=k,
            energy=energy,
            exceeds_energy=True,
            method=method_of("svd_solver", self.svd_solver),
            power_steps=check.power_steps("iterated_power", self.iterated_power),
            weights=check.row_weights(sample_weight, rows),
            **check.standardization(matrix, *how),
            **tuning(self, self.svd_solver, columns),
        )

    def _model(self, dtype: np.dtype[Any] = FLOAT64) -> Projection:
        model = super()._model()
        if self.missing is None and self.missing_values is None:
            return model
        code = check.missing_code(self.missing_values, dtype)
        return model._replace(
            fill=None if self.missing is None else self.__dict__.get("_fill", model.centre),
            missing_code=math.nan if code is None else code,
            ridges=self._ridges() if self.missing == "fit" else None,
        )

    def _unfitted_twin(self, count: int) -> Any:
        """It is given plain arrays, so vectors with labels are passed on in the columns' order."""
        fitted = {"center": self.mean_, "scale": self.scale_}
        given = {name: value for name, value in fitted.items() if np.ndim(getattr(self, name))}
        return super()._unfitted_twin(count).set_params(**given)

    def _ridges(self) -> Array:
        deviations, noise = self._score_deviations(), self._root_of_noise()
        shares = np.divide(
            noise, deviations, out=np.ones_like(deviations), where=deviations > noise
        )
        return _rows.ridges(deviations * np.sqrt(1 - shares**2), noise)

    def _saved_fields(self) -> dict[str, Any]:
        names = ("n_samples_", "_fill", "_weighted")
        own = {name: self.__dict__[name] for name in names if name in self.__dict__}
        return super()._saved_fields() | own

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"missing": None, "missing_values": None} | state)  # For version 1.

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing is not None
        tags.input_tags.sparse = self.missing != "fit"
        return tags

    def score_samples(self, X: Any) -> Any:
        """Each row's log-likelihood under the probabilistic PCA model."""
        return self._for_each_row(X, partial(_log_likelihoods, *self._gaussian(invertible=True)))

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
        if check.is_integer(wanted):
            if 0 <= int(wanted) <= most:
                return max(int(wanted), 1), 0.0
        elif isinstance(wanted, float | np.floating) and 0 < wanted < 1:
            return 0, float(wanted)
        raise check.ArgumentTypeError(
            f"n_components={wanted!r} must be between 0 and min(n_samples, n_features)={most} "
            f"(n_samples={rows}, n_features={columns}), a share in (0, 1), 'mle' or None"
        )


def _log_likelihoods(
    variances: Array, noise: float, model: Projection, block: Any, first: int, threads: int
) -> Array:
    columns, log_volume = block.shape[1], np.log(variances).sum()
    if model.scale is not None:
        scale = model.scale[np.isfinite(model.scale)]
        columns, log_volume = len(scale), log_volume + 2 * np.log(scale).sum()
    others = max(columns - len(variances), 0)
    units = "standardized" if others else None
    whitened, off = _rows.apply(model._replace(gains=variances**-0.5), block, first, threads, units)
    squares = np.einsum("ij,ij->i", whitened, whitened).astype(np.float64, copy=False)
    if others:
        squares += off**2 / noise
        log_volume += others * math.log(noise)
    return -0.5 * (squares + (log_volume + columns * math.log(2 * math.pi)))
