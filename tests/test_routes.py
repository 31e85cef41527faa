"""Inputs that take a way of their own give the same answers as any other."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.sparse.linalg import LinearOperator

import topsvd
from contract import assert_contract, planted


def assert_best(X, result, k, tol):
    """For a matrix or a stack, real or complex."""
    X, (U, s, Vt) = X.astype(np.promote_types(X.dtype, "f8")), result
    exact = np.linalg.svd(X, compute_uv=False)
    top = np.maximum(exact[..., :1], 1e-300)
    assert np.all(result.converged)
    assert_allclose(s / top, exact[..., :k] / top, atol=tol)
    assert_allclose(
        (X @ Vt.conj().swapaxes(-1, -2) - U * s[..., None, :]) / top[..., None], 0, atol=tol
    )
    for side in (U.swapaxes(-1, -2), Vt):
        assert_allclose(side @ side.conj().swapaxes(-1, -2) - np.eye(k), 0, atol=tol)
    tail = np.linalg.norm(exact[..., k:] / top, axis=-1)
    assert_allclose(result.frobenius_error / top[..., 0], tail, atol=tol)
    peaks = np.take_along_axis(Vt, abs(Vt).argmax(-1)[..., None], -1)
    assert_allclose(peaks, abs(peaks), atol=tol)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
@pytest.mark.parametrize("shape", [(3, 3), (2, 7), (9, 4), (1, 5), (8, 8)])
@pytest.mark.parametrize("center", [False, True])
def test_stacks_of_tiny_matrices(rng, shape, dtype, center):
    X = rng.normal(size=(150, *shape, 2)) @ [1, 1j if "c" in dtype else 0]
    X[0], X[1], X[2, :, 0], X[3, :, 1] = 0, 1, 0, X[3, :, 0]
    X[4:20] *= np.geomspace(1e-30, 1e30, 16)[:, None, None]
    X[20:30] *= np.geomspace(1, 1e-12, shape[1])
    X = X.astype(dtype)
    A = X - X.mean(axis=1, keepdims=True, dtype=np.promote_types(dtype, "f8")) * center
    for k in {1, min(shape)}:
        assert_best(A, topsvd.svd(X, k, center=center), k, 1e-4 if dtype in ("f4", "c8") else 1e-6)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(30, 12), (2000, 40), (60, 900), (700, 500)])
def test_complex_matrices(rng, shape, order):
    Z = rng.normal(size=(*shape, 2)) @ [1, 1j] / np.arange(1, shape[1] + 1)
    assert_best(Z, topsvd.svd(np.asarray(Z, order=order), 6), 6, 1e-6)


@pytest.mark.parametrize("which", ["largest", "smallest", "magnitude"])
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_many_eigenvalues_are_found_directly(rng, which, store, plans):
    A = rng.normal(size=(300, 300))
    A += A.T
    exact = np.linalg.eigvalsh(A)
    wanted = {
        "largest": exact[::-1],
        "smallest": exact,
        "magnitude": exact[np.argsort(-abs(exact))],
    }
    values, vectors = topsvd.eigh(store(A), 120, which=which)
    assert "krylov" not in [plan["step"] for plan in plans()]
    assert_allclose(values, wanted[which][:120], atol=1e-11)
    assert_allclose(A @ vectors, vectors * values, atol=1e-11)


@pytest.mark.parametrize("shape", [(3000, 400), (300, 2000)])
@pytest.mark.parametrize("center", [False, True])
def test_what_is_left_beside_a_column_of_timestamps(rng, shape, center):
    X = rng.poisson(0.02, shape).astype(float)
    X[:, 5] = 1.7e9 + 1e7 * rng.random(len(X))
    A = X - X.mean(axis=0) * center
    result = topsvd.svd(sp.csr_array(X), 4, center=center)
    assert_allclose(
        result.frobenius_error, np.linalg.norm(np.linalg.svd(A, compute_uv=False)[4:]), rtol=0.01
    )


def test_an_operator_without_block_products_finds_repeated_values():
    X = planted(500, 300, np.r_[3, 3, 3, 3, 2, 2, np.linspace(1, 0.1, 100)])
    operator = LinearOperator(X.shape, X.dot, X.T.dot, dtype=X.dtype)
    assert_contract(X, topsvd.svd(operator, 6))
