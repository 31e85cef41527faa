"""Rows that are read in place are multiplied six at a time, in pieces, from six places in X."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import topsvd
from contract import SPECTRA, assert_contract, default_tol, planted, standardize

LAYOUTS = {
    "as it is": lambda X: X,
    "reversed rows": lambda X: X[::-1],
    "some columns": lambda X: X[:, 3:],
    "transposed": lambda X: X.T,
}


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("threads", [1, 7])
def test_ragged_shapes_with_weights(rng, plans, dtype, layout, threads):
    whole = planted(1213, 1077, 0.7 ** np.arange(30)) + 1e-3 * rng.normal(size=1077)
    X = LAYOUTS[layout](whole.astype(dtype))
    weights = rng.uniform(0.5, 2, len(X))
    model = topsvd.PCA(3, svd_solver="krylov", scale=True, n_threads=threads)
    model.fit(X, sample_weight=weights)
    assert plans()[0]["width"] == "4"
    A, V = standardize(X, True, True, weights), model.components_.T.astype("f8")
    squares = model.singular_values_.astype("f8") ** 2
    residuals = np.linalg.norm(A.T @ (A @ V) - V * squares, axis=0)
    assert model.converged_
    assert (residuals <= default_tol(X.dtype) * squares).all()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("distinct", [3, 7])
def test_equal_terms_do_not_drift(rng, dtype, distinct):
    X = np.tile(rng.choice([0.1, 0.7], (distinct, 1100)), (4200 // distinct, 1)).astype(dtype)
    assert_contract(X, topsvd.svd(X, 3, method="krylov", tol=0, n_threads=1), tol=0)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(2500, 1100), (700, 5000)])
def test_statistics_of_many_tiles(rng, shape, order, dtype):
    X = planted(*shape, SPECTRA["slow"](100))
    X = np.asarray(X + X.std() * rng.normal(size=shape[1]), dtype, order)
    model = topsvd.PCA(3, svd_solver="krylov", n_threads=2).fit(X)
    wide = X.astype("f8")
    assert_allclose(model.mean_, wide.mean(axis=0), rtol=np.finfo(dtype).eps, atol=1e-16)
    total = model.explained_variance_[0] / model.explained_variance_ratio_[0]
    assert_allclose(total, wide.var(axis=0, ddof=1).sum(), rtol=50 * np.finfo(dtype).eps)
