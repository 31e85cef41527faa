"""A tall sparse matrix's Gram matrix is summed from its stored entries."""

import numpy as np
import pytest
import scipy.sparse as sp

import topsvd
from contract import assert_contract
from stress import judge
from test_operators import STORES

SPARSE = ["csr", "csc", "untidy csr", "untidy csc"]


def counts(rng, rows, columns, dtype):
    """Some columns are far fuller than others. One is full and off centre, and one is empty."""
    X = rng.poisson(0.06 * rng.lognormal(0, 1, columns), (rows, columns)) * 0.7
    X[:, 3], X[:, 5] = rng.normal(100, 1, rows), 0
    return X.astype(dtype)


@pytest.mark.parametrize("store", SPARSE)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("center", "scale"), [(False, False), (True, False), (True, True)])
def test_ragged_bands_and_slabs(rng, store, dtype, center, scale):
    X = counts(rng, 1_300, 71, dtype)
    stored = STORES[store](sp.csr_array(X))
    result = topsvd.svd(stored, 12, method="gram", center=center, scale=scale)
    assert_contract(X, result, center, scale)


@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_weights_and_gaps(rng, layout):
    X = counts(rng, 1_300, 40, "f8")
    X[rng.random(X.shape) < 0.01] = np.nan
    options = {"method": "gram", "center": True, "scale": True, "tol": None, "max_passes": None}
    weights = rng.choice([0, 1, 2.5], len(X))
    assert judge(X, layout, 6, options | {"missing": "mean", "sample_weight": weights})


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_equal_terms_over_many_panels(rng, dtype):
    rows, levels, value = 1_200_000, 12, np.dtype(dtype).type(0.3)
    codes = rng.geometric(0.4, rows) % levels
    X = sp.csr_array((np.full(rows, value), codes, np.arange(rows + 1)))
    result = topsvd.svd(X, 4, method="gram", tol=0, compute_u=False)
    exact = np.sqrt(np.sort(np.bincount(codes))[::-1][:4]) * float(value)
    assert result.converged
    assert np.abs(result.s - exact).max() <= 20 * np.finfo(dtype).eps * exact[0]


def test_many_components_of_counts_take_two_passes_and_repeat(rng):
    X = sp.random_array((20_000, 700), density=0.05, format="csr", dtype="f4", random_state=rng)
    first, second = (topsvd.PCA(50, n_threads=5, random_state=0).fit(X) for _ in range(2))
    assert (first.converged_, first.n_iter_) == (True, 2)
    assert np.array_equal(first.components_, second.components_)
