"""The SVD of a complex matrix by LAPACK, whose every triplet is at the rounding floor."""

import math
from typing import Any

import numpy as np

from topsvd._native import EPSILON, FLOAT64, Array, Request, core
from topsvd._rows import with_sign_rule
from topsvd._solve import Decomposition

_FEW_ENTRIES = 5000
_COPIES = 4
"""The centred matrix, LAPACK's copy of it, the long side's vectors, and workspace."""
_ERROR = 25 * EPSILON[FLOAT64]
"""As a share of the largest value: see `qr_error` in cpp/src/accuracy/rounding_model.hpp."""


def fits_as_dense(shape: tuple[int, ...]) -> bool:
    return 16 * _COPIES * math.prod(shape) < core.memory_limit() / 8


def suits_lapack(Z: Any, request: Request) -> bool:
    """Whether Z is an array of so few entries, or with so many triplets wanted, that LAPACK is the
    quickest way. Anything unusual is left to the core, which has the checks and their messages."""
    if type(Z) is not np.ndarray or request.method not in ("auto", "full") or request.k == 0:
        return False
    rows, columns = Z.shape[-2:]
    if (rows * columns > _FEW_ENTRIES and 4 * request.k < min(rows, columns)) or Z.size == 0:
        return False
    given = (request.center_values, request.start, request.max_passes, request.missing_value)
    if request.scales or request.missing or any(value is not None for value in given):
        return False
    sizes = np.abs(Z).max(axis=(-2, -1))
    return (
        fits_as_dense(Z.shape)
        and 0 <= (request.tol or 0) < 1
        and bool(((sizes < 1e30) & ((sizes > 1e-30) | (sizes == 0))).all())
    )


def by_lapack(Z: Array, request: Request) -> Decomposition:
    """Z is finite, and may be a stack, whose axes every result then gains. The request has a k, and
    its scale is given or absent."""
    A, k, dtype = Z.astype(np.complex128), request.k, Z.dtype.newbyteorder("=")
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
    Vt, phases = with_sign_rule(Vt[..., :k, :], dtype)
    error = _ERROR * s[..., :1]
    return Decomposition(
        U=(U[..., :k] * phases[..., None, :]).astype(dtype) if request.compute_u else None,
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
