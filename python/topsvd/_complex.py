"""The SVD of a complex matrix, from that of its real form, which has each triplet twice.

Every real triplet is a complex one. What is left is to choose half of them that are independent
over the complex numbers, and to make those orthonormal.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from topsvd._inputs.base import Matrix
from topsvd._inputs.complex import Complex, RealFormOperator
from topsvd._lapack import by_lapack, fits_as_dense, suits_lapack
from topsvd._native import Array, Request, contract
from topsvd._rows import lengths, with_sign_rule
from topsvd._solve import Decomposition, decompose


def decompose_complex(
    matrix: Complex, request: Request, report: Callable[[int, int, float], Any] | None
) -> Decomposition:
    if request.missing or request.missing_value is not None or request.binomial_scale:
        raise ValueError(
            "missing, missing_values and scale='binomial' are for real data; fill and scale a "
            "complex X yourself"
        )
    if report is None and suits_lapack(matrix.given, request):
        return by_lapack(matrix.dense(), request)
    if _is_quicker_transposed(matrix.given, request):
        return _of_transpose(matrix, request, report)
    tol, floor = contract(request.tol, matrix.dtype)
    real = _real_request(request, tol / 2 if 0 <= tol < 1 else tol)
    stored = isinstance(matrix.given, np.ndarray) or sp.issparse(matrix.given)
    found = (_of_stored if stored else _of_operator)(matrix, real, report)
    found = _paired(found, matrix.dtype, floor).judged_by(tol, floor)
    # Values near the rounding of X's own entries do not come in clean pairs.
    spare_pass = found.passes != request.max_passes
    if found.reason == "rounding" and stored and spare_pass and fits_as_dense(matrix.shape):
        given = request._replace(k=len(found.s), scale_values=found.scale)
        found = by_lapack(matrix.dense(), given)._replace(passes=found.passes + 1)
        if report is not None:
            report(found.passes, found.passes * matrix.given.size * matrix.dtype.itemsize, floor)
    return found


def _is_quicker_transposed(Z: Any, request: Request) -> bool:
    """The fused kernel needs contiguous rows. Centres, scales and starts belong to the columns."""
    by_columns = type(Z) is np.ndarray and Z.strides[0] == Z.itemsize != Z.strides[1]
    plain = not (request.centers or request.scales) and request.start is None
    return by_columns and plain and request.max_passes is None


def _of_transpose(matrix: Complex, request: Request, report: Any) -> Decomposition:
    """If Z^T = U S V^H, then Z = conj(V) S U^T."""
    try:
        found = decompose_complex(Complex(matrix.given.T), request._replace(compute_u=True), report)
    except ValueError:  # Solved as it is, Z gives the message with its own rows and columns.
        return decompose_complex(matrix, request._replace(max_passes=2**40), report)
    Vt, phases = with_sign_rule(np.asarray(found.U).T, matrix.dtype)
    U = np.ascontiguousarray(found.Vt.T * phases, matrix.dtype) if request.compute_u else None
    columns = matrix.shape[1]
    return found._replace(
        U=U, Vt=np.ascontiguousarray(Vt), centre=np.zeros(columns), scale=np.ones(columns)
    )


def _real_request(request: Request, tol: float) -> Request:
    start, centre, scale = request.start, request.center_values, request.scale_values
    if start is not None:
        start = np.stack([start.conj(), 1j * start.conj()], axis=1).reshape(-1, start.shape[1])
    return request._replace(
        k=2 * request.k,
        tol=tol,
        oversamples=request.oversamples and 2 * request.oversamples,
        start=None if start is None else np.ascontiguousarray(start).view("f8"),
        center_values=None if centre is None else centre.view("f8"),
        scale_values=None if scale is None else scale.repeat(2),
    )


def _of_stored(matrix: Matrix, request: Request, report: Any) -> Decomposition:
    """The two halves of a pair must leave out the same, or half of the real form's error is not
    the complex one's. Where so little is left out that they may not, it solves again in full."""
    found = decompose(matrix, request, report)
    tail, floor = found.frobenius_error, contract(None, matrix.dtype)[1] * found.s[0]
    split = len(found.s) % 2 == 1 and tail <= 2 * found.s[-1]
    slack = math.hypot(*np.maximum(found.residuals - floor, 0))
    if not (found.converged and request.needs_error and (split or slack > tail / 10)):
        return found
    left = request.max_passes and request.max_passes - found.passes
    if left is not None and left < found.passes:
        return found._replace(reason="pass_limit")
    whole = request._replace(
        k=len(found.s) + len(found.s) % 2, energy=0.0, tol=0.0, max_passes=left
    )
    again = decompose(matrix, whole, None)
    return again._replace(passes=found.passes + again.passes)


def _of_operator(matrix: Complex, request: Request, report: Any) -> Decomposition:
    rows, columns = matrix.shape
    centre = np.zeros(2 * columns) if request.center_values is None else request.center_values
    scale = np.ones(2 * columns) if request.scale_values is None else request.scale_values
    if not (np.isfinite(centre).all() and (scale > 0).all()):
        raise ValueError("center must be finite, and scale above zero")
    given = None if request.center else centre.view("c16")
    operator = RealFormOperator(matrix.given, given, scale[::2])
    cap = request.max_passes and request.max_passes - request.center
    plain = request._replace(center=False, center_values=None, scale_values=None, max_passes=cap)
    found = decompose(operator, plain, report)
    centre = operator.centre.view("f8")
    # The operator multiplies before anything can be subtracted.
    lost = 4 * np.finfo(matrix.dtype).eps * math.sqrt(rows) * lengths((centre / scale)[None])[0]
    return found._replace(
        centre=centre,
        scale=scale,
        residuals=found.residuals + lost,
        passes=found.passes + request.center,
    )


def _paired(found: Decomposition, dtype: np.dtype[Any], floor: float) -> Decomposition:
    sides = [
        np.ascontiguousarray(side).view(dtype)
        for side in (found.Vt, *(() if found.U is None else [found.U.T]))
    ]
    chosen = _independent([side.conj() @ side.T for side in sides])
    unit = found.s[0] or 1
    s, residuals = found.s[chosen] / unit, found.residuals[chosen] / unit
    bases, mixtures = zip(
        *(_orthonormal(side[chosen].astype("c16")) for side in sides), strict=True
    )

    # With V' = V C and U' = U D, A V' - U' S = U (S C - D S) + (A V - U S) C; and likewise for A^H.
    C, D = mixtures[0], mixtures[-1]
    misfits = [s[:, None] * C - D * s, s[:, None] * D - C * s]
    mismatch = math.sqrt(2) * np.linalg.norm(misfits, axis=1).max(axis=0)
    rounding = np.minimum(residuals, floor / 2)
    shares, excess = np.abs(mixtures).max(axis=0), residuals - rounding
    # Values that are given as zero share one bound, which holds for every vector in their span.
    zero = s == 0
    mixed = excess[~zero] @ shares[~zero] + zero * excess[zero].max(initial=0)

    Vt = bases[0].conj()
    Vt, phases = with_sign_rule(Vt, dtype)
    tail = found.frobenius_error / unit
    unpaired = found.s[-1] / unit * (len(found.s) % 2)
    return found._replace(
        U=None if found.U is None else (bases[1].T * phases).astype(dtype),
        s=found.s[chosen],
        Vt=Vt,
        residuals=(rounding + mixed + mismatch) * unit,
        centre=found.centre.view("c16"),
        scale=found.scale[::2].copy(),
        frobenius_error=unit * math.sqrt(abs(tail**2 - unpaired**2) / 2),
    )


def _independent(grams: list[Array]) -> Array:
    """Pivoted Cholesky on both sides at once. The i-th choice is among the first i pairs."""
    size = len(grams[0])
    factors = np.zeros((len(grams), size, (size + 1) // 2), "c16")
    left, chosen = np.ones((len(grams), size)), []
    for i in range((size + 1) // 2):
        chosen.append(j := int(left.min(axis=0)[: 2 * i + 2].argmax()))
        for gram, factor, own in zip(grams, factors, left, strict=True):
            factor[:, i] = (gram[:, j] - factor[:, :i] @ factor[j, :i].conj()) / math.sqrt(own[j])
            own -= np.abs(factor[:, i]) ** 2
    return np.sort(chosen)


def _orthonormal(rows: Array) -> tuple[Array, Array]:
    """In order. Column i of the second has the old rows' shares in new row i."""
    mixture = np.eye(len(rows))
    for _ in range(2):  # One round loses orthogonality as the square of the condition number.
        step = np.linalg.inv(np.linalg.cholesky(rows.conj() @ rows.T).conj().T)
        rows, mixture = step.T @ rows, mixture @ step
        if np.abs(step).sum(axis=0).max() < 2:
            break
    return rows, mixture
