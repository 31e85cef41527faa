"""Where Lanczos keeps its products with X, the long side of the answer takes no pass."""

import numpy as np
import pytest

import topsvd
from contract import assert_contract, default_tol, planted, standardize

LAYOUTS = {
    "tall": lambda X: X,
    "tall by columns": np.asfortranarray,
    "wide": lambda X: np.ascontiguousarray(X.T),
    "wide by columns": lambda X: X.T,
}


@pytest.fixture(scope="module")
def table():
    means = 1e-3 * np.random.default_rng(0).normal(size=1301)
    X = planted(1733, 1301, 0.9 ** np.arange(80)) + means
    X[:, 5] = X[7] = 1e-3
    return X


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("k", "options"), [(3, {}), (3, {"center": True}), (30, {"center": True, "scale": True})]
)
def test_the_long_side_takes_no_pass(plans, table, dtype, layout, k, options):
    X = LAYOUTS[layout](table.astype(dtype))
    result = topsvd.svd(X, k, method="krylov", n_threads=3, **options)
    assert_contract(X, result, **options)
    (plan,) = plans()
    assert plan["kept_products"] != "0"
    if plan["side"] == "columns" or not options:  # Then the inner side can be asked for alone.
        twin = X if plan["side"] == "columns" else X.T
        inner = topsvd.svd(twin, k, method="krylov", n_threads=3, compute_u=False, **options)
        assert result.passes == inner.passes


@pytest.mark.parametrize("layout", LAYOUTS)
def test_with_weights(rng, table, layout):
    X = LAYOUTS[layout](table.astype("f4"))
    weights = rng.uniform(0.5, 2, len(X))
    model = topsvd.PCA(4, svd_solver="krylov")
    scores = model.fit_transform(X, sample_weight=weights)
    A, V = standardize(X, True, False, weights), model.components_.T.astype("f8")
    squares = model.singular_values_.astype("f8") ** 2
    residuals = np.linalg.norm(A.T @ (A @ V) - V * squares, axis=0)
    assert (residuals <= default_tol(X.dtype) * squares).all()
    assert np.allclose(scores, model.transform(X), atol=1e-4 * np.abs(scores).max())


def test_a_solve_that_restarts_takes_the_pass(rng, plans):
    X = rng.standard_normal((1500, 1100), "f4")
    result = topsvd.svd(X, 12, method="krylov")
    assert plans()[0]["kept_products"] != "0"
    assert_contract(X, result)
    assert result.passes == topsvd.svd(X, 12, method="krylov", compute_u=False).passes + 1
