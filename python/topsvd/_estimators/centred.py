"""What PCA and IncrementalPCA share: the mean, whitening and the Gaussian model."""

from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from topsvd._estimators.base import Projector, floats
from topsvd._estimators.outliers import limit_of, q_of_rows, t2_of_rows
from topsvd._estimators.state import CentredFitted, Fitted, precise
from topsvd._native import FLOAT64, Array, Projection
from topsvd._request import real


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
        check_is_fitted(self)
        return self._for_each_row(X, partial(t2_of_rows, self._whitening_gains()))

    def q_statistic(self, X: Any) -> Any:
        """Each row's squared distance from the model, in centred and scaled units."""
        return self._for_each_row(X, q_of_rows)

    def outlier_limits(self, X: Any, alpha: float = 0.05) -> tuple[float, float]:
        """The T2 and the Q that a share `alpha` of new rows like X's would exceed.

        A model fits its own training rows better than new ones. So unless those far outnumber the
        features, give rows that it was not fitted on.
        """
        if not 0 < real("alpha", alpha, "a share in (0, 1)") < 1:
            raise ValueError(f"alpha={alpha} is out of range; use a share in (0, 1)")
        t2, q = (np.asarray(of(X), np.float64) for of in (self.hotelling_t2, self.q_statistic))
        if len(t2) < 2:
            raise ValueError("outlier_limits needs many ordinary rows, but X has only one")
        return limit_of(t2, alpha), limit_of(q, alpha)

    def get_covariance(self) -> Array:
        """The covariance of the probabilistic PCA model, in X's units."""
        variances, noise = self._gaussian()
        return self._symmetric(variances - noise, noise, power=1)

    def get_precision(self) -> Array:
        """The inverse of `get_covariance`."""
        variances, noise = self._gaussian(invertible=True)
        rest = 1 / noise if len(variances) < np.shape(self.components_)[1] else 0
        return self._symmetric(1 / variances - rest, rest, power=-1)

    def _gaussian(self, *, invertible: bool = False) -> tuple[Array, float]:
        """The model's variance along each component, and along every other direction."""
        check_is_fitted(self)
        if self.noise_variance_ is None:
            raise ValueError("a model of a LinearOperator has no noise variance; fit an array")
        noise = float(self.noise_variance_)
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
            matrix *= np.outer(model.scale**power, model.scale**power)
        return matrix.astype(model.components.dtype, copy=False)
