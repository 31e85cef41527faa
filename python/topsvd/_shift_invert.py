"""`eigh(sigma=)`: the eigenvalues nearest a shift are the largest of (A - sigma I)^-1.

Where the shift nearly hits an eigenvalue, that one's part of the inverse drowns the others in
rounding. So such pairs are found first, by a few steps of inverse iteration, and are projected out.
Lanczos finds the rest. Every pair is judged by its residual for A itself.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, splu

from topsvd import _rows
from topsvd._eigenpairs import Eigenpairs, eigenpairs
from topsvd._inputs.base import InMemory, Matrix
from topsvd._inputs.linear_operator import SymmetricMatrixFree
from topsvd._native import EPSILON, FLOAT64, Array, Request, contract, result_dtype

_PASSES_FOR_THE_NORM = 10
_INVERSE_STEPS = 3
_FEWEST_PASSES = 30
_MOST_ATTEMPTS = 4


class _Shifted:
    """A over its norm, with a factorisation of that less the shift. It counts its passes."""

    def __init__(self, block: Any, norm: float, sigma: float, tell: Callable[[int], Any]) -> None:
        A = _rows.tidy_copy(block) if sp.issparse(block) else _rows.dense_rows(block, 0, len(block))
        A /= norm
        diagonal = A.diagonal()
        radii = np.asarray(abs(A).sum(axis=1)).ravel() - abs(diagonal)
        # Beyond Gershgorin's bounds a shift changes no order, and only flattens the inverse.
        low, high = float((diagonal - radii).min()), float((diagonal + radii).max())
        self.A, self.sigma = A, min(max(sigma / norm, low), high)
        slack = 1e-14 * (high - low)
        self.end = (
            "largest"
            if self.sigma <= low + slack
            else "smallest"
            if self.sigma >= high - slack
            else "magnitude"
        )
        self.passes, self._tell = 0, tell
        nudge = (4 if self.end == "smallest" else -4) * EPSILON[FLOAT64] * max(1, abs(self.sigma))
        while (solve := _factorised(A, self.sigma + nudge)) is None:
            nudge *= math.e
        self._solve = solve

    def _count(self) -> None:
        self.passes += 1
        self._tell(self.passes)

    def solve(self, vectors: Array, locked: Array) -> Array:
        """With the columns of `locked` projected out on both sides."""
        self._count()
        return _without(self._solve(_without(vectors, locked)), locked)

    def ritz_pairs(self, locked: Array, vectors: Array) -> tuple[Array, Array, Array]:
        """Values, vectors and residuals. A pair's place is set by ||(A - sigma I) v||, so that one
        which is far from accurate does not pass for a near one."""
        self._count()
        basis = _orthonormal(np.r_[locked.T, vectors.T].T)
        images = self.A @ basis
        values, rotation = np.linalg.eigh(basis.T @ images + images.T @ basis)
        values, vectors = values / 2, basis @ rotation
        residuals = np.linalg.norm(images @ rotation - vectors * values, axis=0)
        order = np.argsort(np.hypot(values - self.sigma, residuals), kind="stable")
        return values[order], vectors[:, order], residuals[order]


def _without(vectors: Array, locked: Array) -> Array:
    """It avoids NumPy's BLAS, whose threads would go on spinning against the core's."""
    if locked.size == 0:
        return vectors
    return vectors - np.einsum("ij,jk->ki", locked, np.einsum("ij,ik->jk", locked, vectors)).T


def _orthonormal(vectors: Array) -> Array:
    return np.asarray(scipy.linalg.qr(vectors, mode="economic", check_finite=False)[0])


def _factorised(A: Any, shift: float) -> Callable[[Array], Array] | None:
    """What solves with A - shift I, or None if that is exactly singular."""
    if sp.issparse(A):
        shifted = sp.csc_matrix(A - shift * sp.identity(A.shape[0], format="csr"))
        try:
            # An ordering for symmetric matrices fills in far less than SuperLU's default.
            options = {"SymmetricMode": True}
            return splu(shifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0.1, options=options).solve
        except RuntimeError as error:
            if "singular" not in str(error):
                raise
            return None
    shifted = A.copy(order="F")
    shifted[np.diag_indices_from(shifted)] -= shift
    factors, pivots, singular = scipy.linalg.lapack.dgetrf(shifted, overwrite_a=True)
    return None if singular else lambda b: scipy.linalg.lapack.dgetrs(factors, pivots, b)[0]


def nearest(
    matrix: Matrix, request: Request, sigma: float, report: Callable[[int, int, float], Any] | None
) -> Eigenpairs:
    if not isinstance(matrix, InMemory):
        raise ValueError(
            "sigma needs a matrix that can be factorised; give one that is stored in memory"
        )
    cap = request.max_passes or 2**40
    if cap < _FEWEST_PASSES:
        raise ValueError(
            f"max_passes={cap} is too few; with sigma, eigh needs at least {_FEWEST_PASSES}"
        )
    # This also refuses a matrix that is not square, finite and symmetric.
    top = eigenpairs(
        matrix, request._replace(k=1, max_passes=_PASSES_FOR_THE_NORM, start=None), "magnitude"
    )
    norm = float(abs(top.values[0])) or 1.0
    tol, floor = contract(request.tol, result_dtype(matrix.dtype))
    stored_bytes = matrix.block.size * matrix.dtype.itemsize

    def tell(passes: int) -> None:
        if report is not None:
            report(top.passes + passes, (top.passes + passes) * stored_bytes, math.inf)

    shifted = _Shifted(matrix.block, norm, sigma, tell)
    found = _search(shifted, request._replace(max_passes=cap - top.passes - 1), tol, floor)
    values, vectors = found.values, found.rows.T
    # As without a shift, a slight asymmetry counts in the residuals.
    residuals = np.maximum(
        found.residuals, np.linalg.norm(shifted.A.T @ vectors - vectors * values, axis=0)
    )
    accurate = (residuals <= tol * abs(values) + floor).all()
    order = np.argsort(abs(values - shifted.sigma), kind="stable")
    rows = found.rows[order]
    rows /= _rows.peak_phases(rows.astype(result_dtype(matrix.dtype)))[:, None]
    reason = "rounding" if found.reason == "converged" and not accurate else found.reason
    return Eigenpairs(
        values[order] * norm, rows, residuals[order] * norm, reason, top.passes + shifted.passes + 1
    )


def _search(shifted: _Shifted, request: Request, tol: float, floor: float) -> Eigenpairs:
    size, k, cap = shifted.A.shape[0], request.k, request.max_passes or 0
    # No matrix may get the start of one that it was deflated from.
    digest = int(np.float64(abs(shifted.A).sum()).view(np.uint64))
    random = np.random.default_rng([request.seed, digest])

    def settled(values: Array, residuals: Array) -> int:
        """How many leading pairs are so accurate that projecting them out spoils no other."""
        accurate = residuals <= 1e-3 * tol * abs(values) + 20 * EPSILON[FLOAT64]
        return int(np.append(accurate, False).argmin())

    locked, width = np.empty((size, 0)), 2
    while locked.shape[1] < k and shifted.passes + 4 * _INVERSE_STEPS < cap:
        block = random.standard_normal((size, min(width, k - locked.shape[1])))
        for _ in range(_INVERSE_STEPS):
            block = _orthonormal(shifted.solve(block, locked))
        values, vectors, residuals = shifted.ritz_pairs(locked, block)
        count = settled(values, residuals)
        if count == k:
            return Eigenpairs(values, vectors.T, residuals, "converged", 0)
        # More values may lie within rounding of the shift than the block holds.
        crowded = abs(values[-1] - shifted.sigma) < 1e-9 and len(values) < k
        if count <= locked.shape[1] and not crowded:
            break
        locked, width = np.asfortranarray(vectors[:, : max(count, locked.shape[1])]), 2 * width

    inner_tol, start, reason = min(tol, 1e-6) / 2, None, "rounding"
    for _ in range(_MOST_ATTEMPTS):
        inner = request._replace(k=k - locked.shape[1], tol=inner_tol, start=start)
        found = _by_lanczos(
            shifted, inner._replace(max_passes=cap - shifted.passes - 2), locked, random
        )
        values, vectors, residuals = shifted.ritz_pairs(locked, shifted.solve(found.rows.T, locked))
        if found.reason == "pass_limit":
            reason = found.reason
            break
        # Beside a far larger value of the inverse, the smaller ones may be only its rounding.
        resolved = abs(found.values) > 1e-6 * abs(found.values).max()
        if resolved.all() and (residuals <= tol * abs(values) + floor).all():
            reason = "converged"
            break
        if cap - shifted.passes < _FEWEST_PASSES // 2:
            reason = "pass_limit"
            break
        count = min(settled(values, residuals), locked.shape[1] + int(resolved.sum()), k - 1)
        locked = np.asfortranarray(vectors[:, : max(count, locked.shape[1])])
        inner_tol, start = inner_tol / 1e4, np.ascontiguousarray(vectors[:, locked.shape[1] :].T)
    return Eigenpairs(values, vectors.T, residuals, reason, 0)


def _by_lanczos(
    shifted: _Shifted, request: Request, locked: Array, random: np.random.Generator
) -> Eigenpairs:
    def multiply(vectors: Array) -> Array:
        return shifted.solve(vectors.reshape(len(vectors), -1), locked).reshape(vectors.shape)

    inverse = SymmetricMatrixFree(
        LinearOperator(shifted.A.shape, multiply, matmat=multiply, dtype=FLOAT64)
    )
    inverse.takes_blocks = False  # A solve costs nearly as much for each further vector.
    try:
        return eigenpairs(inverse, request._replace(seed=int(random.integers(2**63))), shifted.end)
    except ValueError as error:
        if "not symmetric" not in str(error):
            raise
        raise ValueError(
            "several eigenvalues lie so near sigma that the factorisation cannot tell them apart; "
            "move sigma away from them, or use which"
        ) from None
