"""What PCA and IncrementalPCA share: the mean, whitening and the Gaussian model."""

import math
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from topsvd._base import Projector, fitted_state
from topsvd._engine import Decomposition
from topsvd._model import Model, lengths
from topsvd._sweeps import Array


class CentredProjector(Projector):
    _FITTED: ClassVar[tuple[str, ...]] = (
        *Projector._FITTED,
        "scale_",
        "noise_variance_",
        "_mean",
        "_whitening",
    )

    @property
    def mean_(self) -> Array:
        """In the components' dtype. `transform` uses the float64 mean that it is rounded from."""
        return self._mean.astype(self.components_.dtype, copy=False)

    @mean_.setter
    def mean_(self, mean: Any) -> None:
        self._mean = np.asarray(mean, np.float64)

    def _model(self) -> Model:
        gains = self._whitening if self.whiten else None
        return Model(self.components_, self._mean, self.scale_, gains)

    def get_covariance(self) -> Array:
        """The covariance of the probabilistic PCA model, in X's units."""
        variances, noise = self._gaussian()
        return self._symmetric(variances - noise, noise, power=1)

    def get_precision(self) -> Array:
        """The inverse of `get_covariance`."""
        variances, noise = self._gaussian(invertible=True)
        rest = 1 / noise if len(variances) < self.n_features_in_ else 0
        return self._symmetric(1 / variances - rest, rest, power=-1)

    def _gaussian(self, *, invertible: bool = False) -> tuple[Array, float]:
        """The model's variance along each component, and along every other direction."""
        check_is_fitted(self)
        if self.noise_variance_ is None:
            raise ValueError("a model of a LinearOperator has no noise variance; fit an array")
        explained, noise = self._deviations**2, float(self.noise_variance_)
        excess = np.maximum(explained - noise, 0)
        variances = noise + (excess * explained if self.whiten else excess)  # As scikit-learn.
        if not invertible:
            return variances, noise
        rounding = np.finfo(np.float64).eps ** 2 * (variances.max(initial=noise) or 1)
        return np.maximum(variances, rounding), max(noise, rounding)

    def _symmetric(self, along: Array, everywhere: float, power: int) -> Array:
        V = self.components_.astype(np.float64)
        matrix = (V.T * along) @ V
        matrix[np.diag_indices_from(matrix)] += everywhere
        if self.scale_ is not None:
            matrix *= np.outer(self.scale_**power, self.scale_**power)
        return matrix.astype(self.components_.dtype, copy=False)


def centred_state(
    found: Decomposition,
    count: int,
    *,
    samples: float,
    rank: int,
    mean: Array,
    scale: Array | None,
    magnitudes: Array,
) -> dict[str, Any]:
    """CentredProjector._FITTED. `magnitudes` are the columns' root mean squares, as stored."""
    root = math.sqrt(samples - 1 if samples > 1 else 1)
    state = fitted_state(found, count, found.s / root, found.norm / root)
    tail = math.hypot(found.frobenius_error, *found.s[count:]) / root
    with np.errstate(over="ignore"):
        noise = found.Vt.dtype.type(tail * tail / (rank - count) if count < rank else 0)
        sizes = magnitudes if scale is None else magnitudes / scale
        whitening = root / _denoised(found, samples, sizes)[:count]
    return state | {
        "scale_": scale,
        "noise_variance_": None if math.isnan(tail) else noise,
        "_mean": mean,
        "_whitening": whitening,
    }


def _denoised(found: Decomposition, samples: float, sizes: Array) -> Array:
    """The values, with infinity for those that the solver's or X's own rounding could produce."""
    eps = float(np.finfo(found.Vt.dtype).eps)
    rounding = 2 * eps * (math.sqrt(samples) + math.sqrt(len(sizes)))
    if found.s[-1] > max(rounding * sizes.max(), found.resolution):
        return found.s
    noise = np.maximum(found.resolution, rounding * lengths(found.Vt * sizes))
    return np.where(found.s > noise, found.s, np.inf)
