"""The results of a fit. They become the estimator's attributes, and they are what is saved."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from topsvd._native import EPSILON, Array
from topsvd._rows import lengths
from topsvd._solve import Decomposition, noise_value

_LARGEST = {dtype: float(np.finfo(dtype).max) for dtype in EPSILON}


@dataclass
class Fitted:
    """The names are part of the format of model files."""

    components_: Array
    singular_values_: Array
    explained_variance_: Array
    explained_variance_ratio_: Array | None
    residuals_: Array
    converged_: bool
    n_iter_: int
    n_components_: int
    _deviations: Array
    """Of the scores, in float64. Their squares may be out of range."""


@dataclass
class CentredFitted(Fitted):
    scale_: Array | None
    noise_variance_: Any
    _noise_deviation: float | None
    """Its root, which stays in range where the variance does not."""
    _mean: Array
    """In float64. `mean_` is rounded from it."""
    _whitening: Array
    """The gains that whiten the scores; zero for rounding noise."""


def fitted(found: Decomposition, count: int, deviations: Array, total_deviation: float) -> Fitted:
    """For the first `count` triplets, given their scores' deviations."""
    return Fitted(**_common_fields(found, count, deviations, 1, total_deviation)[0])


def _common_fields(
    found: Decomposition, count: int, spreads: Array, divisor: float, total_deviation: float
) -> tuple[dict[str, Any], Array]:
    """And the gains that give the scores unit variance. Their deviations are spreads / divisor."""
    Vt = found.Vt if count == len(found.s) else found.Vt[:count].copy()
    deviations, dtype = spreads[:count] / divisor, Vt.dtype
    with np.errstate(over="ignore", divide="ignore"):
        variances, gains = (deviations * deviations).astype(dtype), 1 / deviations
        shares = np.square(deviations / (total_deviation or 1)).astype(dtype)
        s, residuals = found.s[:count].astype(dtype), found.residuals[:count].astype(dtype)
    return {
        "components_": Vt,
        "singular_values_": s,
        "explained_variance_": variances,
        "explained_variance_ratio_": None if math.isnan(total_deviation) else shares,
        "residuals_": residuals,
        "converged_": found.converged,
        "n_iter_": found.passes,
        "n_components_": count,
        "_deviations": deviations,
    }, gains


def centred_fitted(
    found: Decomposition,
    count: int,
    *,
    samples: float,
    rank: int,
    mean: Array,
    scale: Array | None,
    magnitudes: Array,
) -> CentredFitted:
    """`magnitudes` are the columns' root mean squares, as stored."""
    root = math.sqrt(samples - 1 if samples > 1 else 1)
    deviation, dtype = noise_value(found, count, rank) / root, found.Vt.dtype
    noise = deviation * deviation
    rounded = dtype.type(noise if noise <= _LARGEST[dtype] else math.inf)
    common, whitening = _common_fields(found, count, found.s, root, found.norm / root)
    _silence_noise(whitening, found, samples, magnitudes, scale)
    return CentredFitted(
        **common,
        scale_=scale,
        noise_variance_=None if math.isnan(noise) else rounded,
        _noise_deviation=None if math.isnan(noise) else deviation,
        _mean=mean,
        _whitening=whitening,
    )


def _silence_noise(
    gains: Array, found: Decomposition, samples: float, sizes: Array, scale: Array | None
) -> None:
    """Zeroes the gains of values that the solver's or X's own rounding could produce."""
    if scale is not None:
        with np.errstate(over="ignore"):
            sizes = sizes / scale
    rounding = 2 * EPSILON[found.Vt.dtype] * (math.sqrt(samples) + math.sqrt(len(sizes)))
    doubtful = max(rounding * sizes.item(sizes.argmax()), found.resolution)
    if not found.s.item(-1) <= doubtful:
        return
    noise = np.full(len(found.s), found.resolution)
    suspect = (found.s <= doubtful) & (found.s > found.resolution)
    with np.errstate(over="ignore"):
        noise[suspect] = rounding * lengths(found.Vt[suspect] * sizes)
    gains[~(found.s > noise)[: len(gains)]] = 0


def precise(public: Array, rounded: Array, exact: Array, otherwise: Array) -> Array:
    """`exact` wherever `public` still holds the entry `rounded` from it, even if it moved."""
    if len(rounded) == 0:
        return otherwise
    places = np.minimum(np.arange(len(public)), len(rounded) - 1)
    order = np.argsort(rounded)
    found = order[np.minimum(np.searchsorted(rounded[order], public), len(rounded) - 1)]
    places = np.where(rounded[places] == public, places, found)
    return np.where(rounded[places] == public, exact[places], otherwise)
