"""`topsvd.varimax`."""

import warnings
from typing import Any

import numpy as np

from topsvd._native import Array, result_dtype
from topsvd._request import flag, real_array
from topsvd._rows import lengths, peak_phases
from topsvd._solve import ConvergenceWarning

_FULL_STEPS = 1000
_MOST_STEPS = 20_000


def varimax(loadings: Any, *, normalize: bool = True) -> tuple[Array, Array]:
    """Rotates components so that each has a few large loadings, and many near zero (Kaiser, 1958).

    Parameters
    ----------
    loadings : (k, p) array
        One component in each row, as in a model's `loadings_`.
    normalize : bool
        Give every feature the same weight in the criterion, as R's `varimax` does.

    Returns
    -------
    rotated, rotation : (k, p) and (k, k) arrays
        ``rotated = rotation @ loadings``. The rows are in order of falling sum of squares, and the
        entry of largest magnitude in each is positive.

    Examples
    --------
    >>> import topsvd
    >>> rotated, rotation = topsvd.varimax([[1.6, -0.6], [1.2, 0.8]])
    >>> abs(rotated).round(6)
    array([[2., 0.],
           [0., 1.]])
    """
    given = real_array("loadings", loadings)
    if given.ndim != 2 or not 0 < len(given) <= given.shape[1]:
        raise ValueError(
            f"loadings has shape {given.shape}; it needs a row for each component and a column for "
            "each feature, as loadings_ has, so transpose R's layout"
        )
    if not np.isfinite(given).all():
        raise ValueError("loadings has a NaN or an infinity; give finite numbers")
    sizes = lengths(given.T) if flag("normalize", normalize) else np.abs(given).max()
    # Rounding noise on a feature with no loading must not be scaled up to a full vote.
    rotation = _rotation(given / np.where(sizes > 1e-14 * sizes.max(), sizes, np.inf))
    rotation = rotation[np.argsort(-lengths(rotation @ given), kind="stable")]
    rotation /= peak_phases(rotation @ given)[:, None]
    dtype = result_dtype(np.asarray(loadings).dtype)
    return (rotation @ given).astype(dtype), rotation.astype(dtype)


def _rotation(loadings: Array) -> Array:
    """Steps to the rotation that is nearest the criterion's gradient (Jennrich, 2001)."""
    identity = np.eye(len(loadings))
    # Symmetric loadings can make the identity a minimum or a saddle, where the gradient is zero.
    nudge = 1e-3 * np.random.default_rng(0).uniform(0.5, 1, identity.shape)
    rotation = np.linalg.qr(identity + nudge).Q
    for step in range(_MOST_STEPS):
        rotated = rotation @ loadings
        squares = rotated**2
        gradient = (rotated * (squares - squares.mean(axis=1, keepdims=True))) @ rotated.T
        if np.abs(gradient - gradient.T).max() <= 1e-11 * (squares**2).sum():
            return rotation
        # Full steps can swing about the best rotation for ever, so later ones are shorter.
        damping = np.abs(gradient).max() if step >= _FULL_STEPS else 0
        U, _, Vt = np.linalg.svd(gradient + damping * identity)
        rotation = U @ Vt @ rotation
    warnings.warn(
        f"varimax was still turning after {_MOST_STEPS} steps, so these loadings have hardly any "
        "simple structure; rotate fewer components",
        ConvergenceWarning,
        stacklevel=3,
    )
    return rotation
