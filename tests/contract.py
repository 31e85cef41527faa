"""Judges a result against the accuracy contract, by LAPACK."""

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


def standardize(X, center=False, scale=False):
    """In extended precision where there is one, so that the judge is better than the judged."""
    A = dense(X).astype(np.longdouble)
    deviations = A - A[0]
    deviations -= deviations.mean(axis=0)
    if center:
        A = deviations
    if scale and len(A) > 1:
        peaks = np.abs(deviations).max(axis=0)
        peaks[peaks == 0] = 1
        spread = peaks * np.sqrt(((deviations / peaks) ** 2).sum(axis=0) / (len(A) - 1))
        A = A / np.where(spread == 0, 1, spread)
    return A.astype(np.float64)


def true_residuals(A, U, s, Vt):
    """In extended precision too: over repeated rows, BLAS's own rounding can exceed the floor."""
    A = A.astype(np.longdouble)
    return np.maximum(
        np.linalg.norm(A @ Vt.T - U * s, axis=0), np.linalg.norm(A.T @ U - Vt.T * s, axis=0)
    )


def assert_contract(X, result, center=False, scale=False, tol=None, must_converge=True):
    stored = dense(X).dtype
    dtype = np.dtype("f4" if stored.kind == "f" and stored.itemsize <= 4 else "f8")
    assert [np.asarray(part).dtype for part in result] == [dtype] * 3
    eps = np.finfo(dtype).eps
    tol = {4: 1e-4, 8: 1e-6}[dtype.itemsize] if tol is None else tol
    A = standardize(X, center, scale)
    unit = np.abs(A).max() or 1.0
    A /= unit
    U, s, Vt = (np.asarray(part, dtype="f8") for part in result)
    s, k = s / unit, len(s)

    assert (U.shape, Vt.shape) == ((len(A), k), (k, A.shape[1]))
    assert (s >= 0).all()
    assert (np.diff(s) <= 0).all()
    assert np.abs(U.T @ U - np.eye(k)).max() <= 100 * eps
    assert np.abs(Vt @ Vt.T - np.eye(k)).max() <= 100 * eps
    assert (Vt.max(axis=1) >= -Vt.min(axis=1)).all()

    exact = np.linalg.svd(A, compute_uv=False)
    floor = 100 * eps * exact[0]
    residuals = true_residuals(A, U, s, Vt)
    assert (residuals <= result.residuals.astype("f8") / unit * 1.001 + floor).all(), "understated"
    assert result.converged or not must_converge, "not converged"
    if not result.converged:
        return
    allowed = tol * exact[:k] + floor
    assert (residuals <= allowed).all(), f"residual {(residuals / allowed).max():.2f} x the bound"
    assert (np.abs(s - exact[:k]) <= allowed).all(), "not the largest values"
    if result.frobenius_error is not None:
        error = np.linalg.norm(A - U * s @ Vt)
        assert abs(result.frobenius_error / unit - error) <= 0.01 * error + floor, "tail"
