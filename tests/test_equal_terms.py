"""Equal terms round the same way each time, so a plain sum's error grows with their number."""

import math

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.sparse.linalg import aslinearoperator

import topsvd
from contract import assert_contract, planted
from stress import Stored
from test_operators import STORES


@pytest.fixture(params=["tall", "wide"])
def one_hot(request, rng):
    """Three categorical columns, of which the first is sorted."""
    levels = np.array([2, 3, 20_000])
    codes = rng.integers(levels, size=(200_000, 3)) + levels.cumsum() - levels
    codes[:, 0].sort()
    X = sp.csr_array((np.ones(codes.size), codes.ravel(), np.arange(0, codes.size + 1, 3)))
    return X if request.param == "tall" else X.T


def residuals_above_floor(X, result, center):
    A = X.astype(np.longdouble)
    mean = A.sum(axis=0) / A.shape[0] * center
    U, s, Vt = (part.astype(np.longdouble) for part in result)
    residuals = np.maximum(
        np.linalg.norm(A @ Vt.T - Vt @ mean - U * s, axis=0),
        np.linalg.norm(A.T @ U - np.outer(mean, U.sum(axis=0)) - Vt.T * s, axis=0),
    )
    return residuals - 100 * np.finfo(result.s.dtype).eps * s[0]


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("store", ["csr", "csc", "untidy csr", "untidy csc"])
@pytest.mark.parametrize(("dtype", "tol"), [("f4", 1e-4), ("f8", 0)])
def test_one_hot_columns(one_hot, dtype, tol, store, center):
    result = topsvd.svd(STORES[store](one_hot.astype(dtype)), 3, center=center, tol=tol)
    assert result.converged
    allowed = np.minimum(tol * result.s, result.residuals)
    assert (residuals_above_floor(one_hot, result, center) <= allowed).all()


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("method", ["krylov", "randomized", "power"])
def test_residuals_cover_an_operators_own_long_sums(one_hot, method, center):
    with pytest.warns(topsvd.ConvergenceWarning):
        result = topsvd.svd(aslinearoperator(one_hot.astype("f4")), 3, method=method, center=center)
    assert (residuals_above_floor(one_hot, result, center) <= result.residuals).all()
    assert topsvd.svd(aslinearoperator(one_hot), 3, method=method, center=center).converged


@pytest.mark.parametrize("k", [1, 2])
def test_a_spike_before_many_equal_entries_keeps_u_of_unit_length(k):
    X = np.full((2_000_000, 2), 3.7)
    X[0] = 0
    for u in topsvd.svd(X, k, center=True).U.T:
        # A dot product would make the very error that this looks for.
        assert abs(math.fsum(u * u) - 1) <= 100 * np.finfo(float).eps


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_long_rows_of_equal_entries(rng, dtype):
    X = np.full((800, 4200), 0.1, dtype)
    X[:3, :3] += rng.random((3, 3))
    assert_contract(X, topsvd.svd(X, 1, method="krylov", tol=0, n_threads=1), tol=0)


@pytest.mark.parametrize("store", ["csr", "csc"])
@pytest.mark.parametrize(("dtype", "entry"), [("f4", 0.1), ("f8", 1.7)])
def test_long_sparse_lines_of_equal_entries(dtype, entry, store):
    X = np.full((3000, 1500), entry, dtype)
    result = topsvd.svd(STORES[store](X), 1, method="krylov", tol=0)
    assert_allclose(result.s, float(X[0, 0]) * X.size**0.5, rtol=25 * np.finfo(dtype).eps)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("dtype", "entry"), [("f4", 0.1), ("f8", 1.7)])
def test_many_dense_lines_of_equal_entries(dtype, entry, order):
    X = np.full((4500, 4000), entry, dtype, order)
    # A cap on passes keeps the sweep to the short side, whatever the order.
    result = topsvd.svd(X, 1, method="krylov", tol=0, max_passes=50)
    assert_allclose(result.s, float(X[0, 0]) * X.size**0.5, rtol=25 * np.finfo(dtype).eps)


@pytest.mark.parametrize("offset", [1e4, 1e6, 1e9])
@pytest.mark.parametrize("shape", [(128, 160), (160, 128), (200, 400)])
def test_a_wide_block_of_nearly_equal_images_stays_orthogonal(rng, shape, offset):
    """Far off centre, all but one of a block's images are rounding, and that of equal entries."""
    X = planted(*shape, 0.5 ** np.arange(100.0)) + offset * rng.standard_normal(shape[1])
    assert_contract(X, topsvd.svd(Stored(X), 45, method="krylov", random_state=0))


def test_long_sparse_columns_of_repeated_entries(rng):
    X = sp.csc_array(np.tile(rng.choice([0, 0.1, 0.7, 1.9], (4, 10)), (2**19, 1)))
    result = topsvd.svd(X, 2, method="krylov", tol=0, n_threads=1, compute_u=False)
    A, V = X[:4].toarray().astype(np.longdouble), result.Vt.T
    residuals = np.linalg.norm(A.T @ (A @ V) * 2**19 / result.s - V * result.s, axis=0)
    assert result.converged
    assert residuals.max() <= 100 * np.finfo(float).eps * result.s[0]
