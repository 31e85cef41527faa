"""What PCA and IncrementalPCA share: the mean, whitening and the Gaussian model."""

import math
import warnings
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import clone

from topsvd._estimators.base import Projector, floats
from topsvd._estimators.outliers import as_if_left_out, limit_of, q_of_rows, t2_of_rows
from topsvd._estimators.state import CentredFitted, Fitted, precise
from topsvd._native import FLOAT64, Array, Projection
from topsvd._request import real
from topsvd._solve import ConvergenceWarning

_FOLDS = 15
_MOST_ROWS_TO_SPLIT = 5000


class _AsFitted(NamedTuple):
    """The bytes of two public attributes as the fit left them: the quickest test for an edit."""

    mean: bytes | None = None
    variances: bytes | None = None


class CentredProjector(Projector):
    _STATE: ClassVar[type[Fitted]] = CentredFitted
    _as_fitted = _AsFitted()

    def _adopt(self, state: Fitted) -> None:
        super()._adopt(state)
        self.mean_ = self._mean.astype(state.components_.dtype)
        self._as_fitted = _AsFitted(self.mean_.tobytes(), state.explained_variance_.tobytes())

    def _publish(self) -> None:
        """The same for a state that was stored, and may have been edited before that."""
        components = floats(self.components_)
        mean = self._mean.astype(components.dtype)
        variances = self._rounded_variances(self._deviations, components)
        self._as_fitted = _AsFitted(mean.tobytes(), variances.tobytes())
        self.__dict__.setdefault("mean_", mean)

    def _exact_mean(self) -> Array:
        mean = floats(self.mean_)
        if mean.dtype is FLOAT64:
            return mean
        if mean.tobytes() == self._as_fitted.mean:
            return self._mean
        exact = getattr(self, "_mean", mean)
        if exact.shape != mean.shape:
            return mean.astype(np.float64)
        return np.where(exact.astype(mean.dtype) == mean, exact, mean).astype(np.float64)

    def _whitening_gains(self) -> Array:
        variances = floats(self.explained_variance_)
        unedited = variances.tobytes() == self._as_fitted.variances
        if unedited and len(variances) == len(self.components_):
            return self._whitening
        deviations = self._score_deviations()
        gains = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 0)
        none = np.empty(0)
        fitted = getattr(self, "_deviations", none), getattr(self, "_whitening", none)
        return precise(deviations, *fitted, gains)

    def _model(self, dtype: np.dtype[Any] = FLOAT64) -> Projection:
        gains = self._whitening_gains() if self.whiten else None
        scale = getattr(self, "scale_", None)
        scale = None if scale is None else floats(scale)
        return Projection(floats(self.components_), self._exact_mean(), scale, gains)

    def _saved_fields(self) -> dict[str, Any]:
        saved = super()._saved_fields()
        if "_deviations" in saved:
            saved |= {"_mean": self._exact_mean(), "_whitening": self._whitening_gains()}
        return saved

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state.pop("_as_fitted", None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if {"components_", "_mean", "_deviations"} <= state.keys():
            self._publish()
        elif "_mean" in state:  # Version 1 kept a mean that was set by hand only here.
            self.__dict__.setdefault("mean_", self._mean)

    def hotelling_t2(self, X: Any) -> Any:
        """Each row's sum of squared scores over their variances: how extreme it is in the model."""
        self._require_fitted()
        return self._for_each_row(X, partial(t2_of_rows, self._whitening_gains()))

    def q_statistic(self, X: Any) -> Any:
        """Each row's squared distance from the model, in centred and scaled units."""
        return self._for_each_row(X, q_of_rows)

    def outlier_limits(self, X: Any, alpha: float = 0.05) -> tuple[float, float]:
        """The T2 and the Q that a share `alpha` of new rows like X's would exceed.

        X is either the whole training set, or rows that the model was not fitted on. A model fits
        its own rows better than new ones, and for the training set the limits allow for that.
        """
        if not 0 < real("alpha", alpha, "a share in (0, 1)") < 1:
            raise ValueError(f"alpha={alpha} is out of range; use a share in (0, 1)")
        t2, q = self._outlier_scores(X)
        if len(t2) < 2:
            raise ValueError("outlier_limits needs many ordinary rows, but X has only one")
        if self._are_training_rows(t2):
            t2, q = self._cross_validated(X) or as_if_left_out(t2, q)
        return limit_of(t2, alpha), limit_of(q, alpha)

    def _outlier_scores(self, X: Any) -> tuple[Array, Array]:
        return np.asarray(self.hotelling_t2(X), "f8"), np.asarray(self.q_statistic(X), "f8")

    def _cross_validated(self, X: Any) -> tuple[Array, Array] | None:
        """Each row's scores in a model of most other rows. None where X cannot be split, or has so
        many rows that their leverage says enough."""
        matrix, count = self._open_fitted(X), len(self.components_)
        rows = matrix.shape[0]
        block: Any = getattr(matrix, "block", None)
        if not hasattr(block, "ndim") or not count + 3 <= rows * 0.9 <= _MOST_ROWS_TO_SPLIT:
            return None
        scores, folds = np.empty((2, rows)), np.arange(rows) % _FOLDS
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            for fold in range(min(_FOLDS, rows)):
                twin = self._unfitted_twin(count).fit(block[folds != fold])
                scores[:, folds == fold] = twin._outlier_scores(block[folds == fold])
        return scores[0], scores[1]

    def _unfitted_twin(self, count: int) -> Any:
        return clone(self).set_params(n_components=count, progress=False)

    def _are_training_rows(self, t2: Array) -> bool:
        """Over the training rows, each component's whitened scores have squares that sum to n - 1.

        After a fit with weights, only their number shows them.
        """
        rows = getattr(self, "n_samples_", None) or getattr(self, "n_samples_seen_", None)
        expected = np.count_nonzero(self._whitening_gains()) * (len(t2) - 1)
        matches = "_weighted" in self.__dict__ or abs(t2.sum() - expected) <= 1e-3 * expected
        return len(t2) == rows and bool(matches)

    def get_covariance(self) -> Array:
        """The covariance of the probabilistic PCA model, in X's units."""
        variances, noise = self._gaussian()
        return self._symmetric(variances - noise, noise, power=1)

    def get_precision(self) -> Array:
        """The inverse of `get_covariance`."""
        variances, noise = self._gaussian(invertible=True)
        rest = 1 / noise if len(variances) < np.shape(self.components_)[1] else 0
        return self._symmetric(1 / variances - rest, rest, power=-1)

    def _root_of_noise(self) -> float:
        if self.noise_variance_ is None:
            raise ValueError("a model of a LinearOperator has no noise variance; fit an array")
        public, exact = self.noise_variance_, getattr(self, "_noise_deviation", None)
        with np.errstate(over="ignore"):
            unedited = exact is not None and type(public)(exact * exact) == public
        return exact if unedited and exact is not None else math.sqrt(public)

    def _gaussian(self, *, invertible: bool = False) -> tuple[Array, float]:
        """The model's variance along each component, and along every other direction."""
        self._require_fitted()
        noise = self._root_of_noise() * self._root_of_noise()
        variances = np.maximum(self._score_deviations() ** 2, noise)
        if not invertible:
            return variances, noise
        rounding = np.finfo(np.float64).eps ** 2 * (variances.max(initial=noise) or 1)
        return np.maximum(variances, rounding), max(noise, rounding)

    def _symmetric(self, along: Array, everywhere: float, power: int) -> Array:
        model = self._model()
        V = model.components.astype(np.float64)
        matrix = (V.T * along) @ V
        matrix[np.diag_indices_from(matrix)] += everywhere
        if model.scale is not None:
            units = model.units if power == 1 else 1 / model.scale
            matrix *= np.outer(units, units)
        return matrix.astype(model.components.dtype, copy=False)
