"""Judges a result against the accuracy contract, by LAPACK."""

from collections import Counter

import numpy as np
import scipy.sparse as sp

METHODS = ["auto", "power", "randomized", "krylov", "gram", "full"]

SPECTRA = {
    "fast": lambda size: 0.5 ** np.arange(size),
    "slow": lambda size: np.arange(1.0, size + 1) ** -0.5,
    "flat": lambda size: np.linspace(1, 0.9, size),
    "stepped": lambda size: 0.1 ** (np.arange(size) // 6),
    "rank-deficient": lambda size: np.where(np.arange(size) < 3, 3.0 - np.arange(size), 0),
}


def planted(n, p, values, seed=0):
    """An n x p matrix with these singular values and random singular vectors."""
    rng = np.random.default_rng(seed)
    left = np.linalg.qr(rng.standard_normal((n, len(values)))).Q
    right = np.linalg.qr(rng.standard_normal((p, len(values)))).Q
    return left * values @ right.T


def dense(X):
    return X.toarray() if sp.issparse(X) else np.asarray(X)


def finer_than(dtype):
    """A type in which the judge is better than the judged: extended precision, if there is one."""
    single = dtype.kind in "fc" and np.finfo(dtype).bits <= 32
    return np.dtype("f8" if single else np.longdouble)


def standardize(X, center=False, scale=False, weights=None):
    """NaN counts as `missing="mean"` has it."""
    A = dense(X)
    if center is False and scale is False and weights is None and not np.isnan(A).any():
        return A.astype("c16" if A.dtype.kind == "c" else "f8")
    fine = finer_than(A.dtype)
    weights = np.ones(len(A)) if weights is None else np.asarray(weights)
    unseen = np.isnan(A) | (weights <= 0)[:, None]
    A = A.astype(np.result_type(A, fine))
    A[unseen] = 0
    counts = np.broadcast_to(weights.astype(fine)[:, None], A.shape).sum(axis=0, where=~unseen)
    origin = A[unseen.argmin(axis=0), np.arange(A.shape[1])]
    deviations = A - origin
    deviations[unseen] = 0
    offset = np.einsum("i,ij", weights.astype(fine), deviations) / np.where(counts > 0, counts, 1)
    deviations -= offset
    deviations[unseen] = 0
    if scale is True:  # A column that is constant but for rounding counts as constant.
        parts = [np.where(unseen, part(origin), part(A)) for part in (np.real, np.imag)]
        ranges = np.max([np.ptp(part, axis=0) for part in parts], axis=0)
        levels = np.max([np.abs(part.min(axis=0)) for part in parts], axis=0)
        deviations[:, ranges <= 8 * np.finfo(result_dtype(X)).eps * levels] = 0
    if np.ndim(center) == 1:
        A = np.where(unseen, 0, A - center)
    else:
        A = deviations if center else np.where(unseen, origin + offset, A)
    if isinstance(scale, str):
        scale = np.sqrt((origin + offset) * (1 - (origin + offset) / 2))
    elif np.ndim(scale) == 0:
        peaks = np.abs(deviations).max(axis=0)
        peaks[peaks == 0] = 1
        squares = weights @ np.abs(deviations / peaks) ** 2
        scale = scale * peaks * np.sqrt(squares / np.where(counts > 1, counts - 1, np.inf))
    A /= np.where(scale == 0, 1, scale)
    A *= np.sqrt(weights)[:, None]
    return A.astype("c16" if A.dtype.kind == "c" else "f8")


def residualize(X, covariates, center, scale):
    """By Gram-Schmidt in extended precision. The covariates must be independent."""
    A = dense(X).astype(np.longdouble)
    seen = ~np.isnan(A)
    A = np.where(seen, A, A.sum(axis=0, where=seen) / np.maximum(seen.sum(axis=0), 1))
    sizes, basis = np.linalg.norm(A, axis=0), np.empty((0, len(A)), np.longdouble)
    for row in np.vstack([np.ones((int(center), len(A))), covariates.T]).astype(np.longdouble):
        for _ in range(2):
            row = row - basis @ row @ basis
        basis = np.vstack([basis, row / np.linalg.norm(row)])
    for _ in range(2):
        A = A - basis.T @ (basis @ A)
    if scale is True:  # A column that is explained but for rounding is not scaled up.
        noise = 2 * np.finfo(result_dtype(X)).eps * sizes
        A[:, np.linalg.norm(A, axis=0) <= noise] = 0
        spreads = np.linalg.norm(A - A.mean(axis=0), axis=0)
        scale = np.where(spreads > noise, spreads / np.sqrt(len(A) - 1), 1)
    return (A if scale is False else A / scale).astype("f8")


def singular_values(A):
    """LAPACK crawls through the subnormals that many equal rows leave, so those are merged."""
    if min(A.shape) < 500:
        return np.linalg.svd(A, compute_uv=False)
    counts = Counter(row.tobytes() for row in A)
    merged = [np.frombuffer(row, A.dtype) * count**0.5 for row, count in counts.items()]
    values = np.linalg.svd(merged, compute_uv=False)
    return np.pad(values, (0, min(A.shape) - len(values)))


def true_residuals(A, U, s, Vt, fine=np.longdouble):
    """In the `fine` type, where that is quick: over repeated rows, BLAS's own rounding can exceed
    the floor."""
    quick = A.size * len(s) < 2e7
    A, V = A.astype(np.result_type(A, fine)) if quick else A, Vt.conj().T
    return np.maximum(
        np.linalg.norm(A @ V - U * s, axis=0), np.linalg.norm(A.conj().T @ U - V * s, axis=0)
    )


def result_dtype(X):
    stored = dense(X).dtype
    if stored.kind == "c":
        return stored
    return np.dtype("f4" if stored.kind == "f" and stored.itemsize <= 4 else "f8")


def default_tol(dtype):
    return 1e-4 if np.finfo(dtype).bits == 32 else 1e-6


def assert_contract(
    X,
    result,
    center=False,
    scale=False,
    tol=None,
    must_converge=True,
    weights=None,
    energy=None,
    covariates=None,
):
    dtype = result_dtype(X)
    assert [np.asarray(part).dtype for part in result] == [dtype, np.finfo(dtype).dtype, dtype]
    eps = np.finfo(dtype).eps
    tol = default_tol(dtype) if tol is None else tol
    if covariates is None:
        A = standardize(X, center, scale, weights)
    else:
        A = residualize(X, covariates, center, scale)
    unit = np.abs(A).max() or 1.0
    A /= unit
    U, s, Vt = (np.asarray(part, np.result_type(part.dtype, "f8")) for part in result)
    s, k = s / unit, len(s)

    assert (U.shape, Vt.shape) == ((len(A), k), (k, A.shape[1]))
    assert (s >= 0).all()
    assert (np.diff(s) <= 0).all()
    assert np.abs(U.conj().T @ U - np.eye(k)).max() <= 100 * eps
    assert np.abs(Vt @ Vt.conj().T - np.eye(k)).max() <= 100 * eps
    # A complex entry's magnitude is itself rounded.
    margin = 4 * eps * (dtype.kind == "c")
    assert ((Vt.real * (Vt.imag == 0)).max(axis=1) >= np.abs(Vt).max(axis=1) - margin).all()

    exact = singular_values(A)
    floor = 100 * eps * exact[0]
    residuals = true_residuals(A, U, s, Vt, finer_than(dtype))
    assert (residuals <= result.residuals.astype("f8") / unit * 1.001 + floor).all(), "understated"
    assert result.converged or not must_converge, "not converged"
    if not result.converged:
        return
    allowed = tol * exact[:k] + floor
    assert (residuals <= allowed).all(), f"residual {(residuals / allowed).max():.2f} x the bound"
    assert (np.abs(s - exact[:k]) <= allowed).all(), "not the largest values"
    if result.frobenius_error is not None:
        error = np.linalg.norm(A - U * s @ Vt)
        # A regression's rounding, which the residuals include, is in every column of A.
        slack = floor + (0 if covariates is None else result.residuals.min() / unit)
        assert abs(result.frobenius_error / unit - error) <= 0.01 * error + slack, "tail"
    if energy is not None and exact[0] > 0:
        goal, values = energy * (exact**2).sum(), exact[:k]
        only_noise_left = k == len(exact) or exact[k] <= 2 * floor
        assert ((values + allowed) ** 2).sum() >= goal or only_noise_left, "too small a share"
        assert (np.maximum(values - allowed, 0)[:-1] ** 2).sum() <= goal, "too many components"


def assert_eigenpairs(A, result, which="largest", tol=None, must_converge=True):
    dtype = result_dtype(A)
    assert [part.dtype for part in result] == [dtype] * 2
    eps, tol = np.finfo(dtype).eps, default_tol(dtype) if tol is None else tol
    A, values, V = (np.asarray(part, "f8") for part in (dense(A), *result))
    merit = {"largest": np.positive, "smallest": np.negative, "magnitude": np.abs}[which]
    assert (np.diff(merit(values)) <= 0).all()
    assert np.abs(V.T @ V - np.eye(len(values))).max() <= 100 * eps
    assert (V.max(axis=0) >= -V.min(axis=0)).all()

    exact = np.linalg.eigvalsh(A)
    floor = 100 * eps * np.abs(exact).max()
    residuals = np.linalg.norm(A.astype(np.longdouble) @ V - V * values, axis=0)
    assert (residuals <= result.residuals * 1.001 + floor).all(), "understated"
    assert result.converged or not must_converge, "not converged"
    if result.converged:
        wanted = np.sort(merit(exact))[::-1][: len(values)]
        allowed = tol * np.abs(wanted) + floor
        assert (residuals <= tol * np.abs(values) + floor).all(), "residual above the bound"
        assert (np.abs(merit(values) - wanted) <= allowed).all(), "not the values wanted"
