"""The SVD of a complex matrix by LAPACK, whose every triplet is at the rounding floor."""

import math

import numpy as np

from topsvd._native import EPSILON, FLOAT64, Array, Request, core
from topsvd._rows import with_sign_rule
from topsvd._solve import Decomposition

_COPIES = 4
"""The centred matrix, LAPACK's copy of it, the long side's vectors, and workspace."""
_ERROR = 25 * EPSILON[FLOAT64]
"""As a share of the largest value: see `qr_error` in cpp/src/accuracy/rounding_model.hpp."""


def fits_as_dense(shape: tuple[int, ...]) -> bool:
    return 16 * _COPIES * math.prod(shape) < core.memory_limit() / 8


def by_lapack(Z: Array, request: Request) -> Decomposition:
    """Z is finite, and may be a stack, whose axes every result then gains. The request has a k, and
    its scale is given or absent."""
    A, k = Z.astype(np.complex128), request.k
    centre = np.zeros_like(A[..., 0, :]) if request.center_values is None else request.center_values
    if request.center:
        centre = A[..., 0, :].copy()  # Measured from a row, a constant column is exactly zero.
        A -= centre[..., None, :]
        mean = A.mean(axis=-2)
        A -= mean[..., None, :]
        centre += mean
    elif request.centers:
        A -= centre
    scale = np.ones(A.shape[-1]) if request.scale_values is None else request.scale_values
    if request.scales:
        A *= 1 / scale
    U, s, Vt = np.linalg.svd(A, full_matrices=False)
    Vt, phases = with_sign_rule(Vt[..., :k, :], Z.dtype)
    error = _ERROR * s[..., :1]
    return Decomposition(
        U=(U[..., :k] * phases[..., None, :]).astype(Z.dtype) if request.compute_u else None,
        s=s[..., :k],
        Vt=Vt,
        residuals=error.repeat(k, axis=-1),
        centre=centre,
        centre_remainder=np.empty(0),
        scale=scale,
        deviations=np.empty(0),
        norm=np.hypot.reduce(s, axis=-1),
        frobenius_error=np.hypot.reduce(s[..., k:], axis=-1, initial=0),
        resolution=2 * error[..., 0],
        reason="converged",
        passes=1,
        method="full",
    )
