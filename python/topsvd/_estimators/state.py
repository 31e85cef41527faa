"""The results of a fit. They become the estimator's attributes, and they are what is saved."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from topsvd._native import EPSILON, Array
from topsvd._rows import lengths
from topsvd._solve import Decomposition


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
    _mean: Array
    """In float64. `mean_` is rounded from it."""
    _whitening: Array
    """The gains that whiten the scores; zero for rounding noise."""


def fitted(found: Decomposition, count: int, deviations: Array, total_deviation: float) -> Fitted:
    """For the first `count` triplets, given their scores' deviations."""
    with np.errstate(over="ignore"):
        return Fitted(**_common_fields(found, count, deviations, total_deviation))


def _common_fields(
    found: Decomposition, count: int, deviations: Array, total_deviation: float
) -> dict[str, Any]:
    s, Vt, residuals, dtype = found.s, found.Vt, found.residuals, found.Vt.dtype
    if count < len(s):
        s, Vt, residuals = s[:count], Vt[:count].copy(), residuals[:count]
        deviations = deviations[:count]
    shares = deviations / (total_deviation or 1)
    return {
        "components_": Vt,
        "singular_values_": s.astype(dtype),
        "explained_variance_": np.square(deviations).astype(dtype, copy=False),
        "explained_variance_ratio_": (
            None if math.isnan(total_deviation) else np.square(shares).astype(dtype, copy=False)
        ),
        "residuals_": residuals.astype(dtype),
        "converged_": found.converged,
        "n_iter_": found.passes,
        "n_components_": count,
        "_deviations": deviations,
    }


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
    tail = math.hypot(found.frobenius_error, *found.s.tolist()[count:]) / root
    with np.errstate(over="ignore"):
        noise = found.Vt.dtype.type(tail * tail / (rank - count) if count < rank else 0)
        sizes = magnitudes if scale is None else magnitudes / scale
        return CentredFitted(
            **_common_fields(found, count, found.s / root, found.norm / root),
            scale_=scale,
            noise_variance_=None if math.isnan(tail) else noise,
            _mean=mean,
            _whitening=root / _denoised(found, samples, sizes)[:count],
        )


def _denoised(found: Decomposition, samples: float, sizes: Array) -> Array:
    """The values, with infinity for those that the solver's or X's own rounding could produce."""
    rounding = 2 * EPSILON[found.Vt.dtype] * (math.sqrt(samples) + math.sqrt(len(sizes)))
    doubtful = max(rounding * sizes.item(sizes.argmax()), found.resolution)
    if not found.s.item(-1) <= doubtful:
        return found.s
    noise = np.full(len(found.s), found.resolution)
    suspect = (found.s <= doubtful) & (found.s > found.resolution)
    noise[suspect] = rounding * lengths(found.Vt[suspect] * sizes)
    return np.where(found.s > noise, found.s, np.inf)


def precise(public: Array, rounded: Array, exact: Array, otherwise: Array) -> Array:
    """`exact` wherever `public` still holds the entry `rounded` from it, even if it moved."""
    if len(rounded) == 0:
        return otherwise
    places = np.minimum(np.arange(len(public)), len(rounded) - 1)
    order = np.argsort(rounded)
    found = order[np.minimum(np.searchsorted(rounded[order], public), len(rounded) - 1)]
    places = np.where(rounded[places] == public, places, found)
    return np.where(rounded[places] == public, exact[places], otherwise)
