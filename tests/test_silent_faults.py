"""Answers that look right and are not."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.sparse.linalg import LinearOperator

import topsvd
from contract import METHODS, SPECTRA, assert_contract, planted, standardize, true_residuals
from stress import LAYOUTS, run_plateau


@pytest.mark.parametrize("method", ["auto", "krylov", "randomized"])
@pytest.mark.parametrize(("dtype", "top"), [("f4", 1.002), ("f8", 1.00002)])
def test_one_value_just_above_many_equal_ones(dtype, top, method):
    diagonal = np.ones(200_000, dtype)
    diagonal[1234] = top
    result = topsvd.svd(sp.diags_array(diagonal).tocsr(), 1, method=method)
    assert result.converged
    assert result.s[0] == pytest.approx(top, abs=(top - 1) / 10)


@pytest.mark.parametrize("method", ["krylov", "randomized", "power"])
@pytest.mark.parametrize("size", [6, 30, 500])
def test_a_dense_plateau(size, method):
    X = planted(size + 9, size, np.r_[1 + 5e-6, np.ones(size - 1)])
    assert_contract(X, topsvd.svd(X, 1, method=method))


@pytest.mark.parametrize("seed", [399, *range(20)])
def test_plateaus_that_are_not_quite_flat(seed):
    assert run_plateau(seed)


@pytest.mark.parametrize("method", ["krylov", "gram"])
def test_residuals_on_long_columns_of_two_values(rng, method):
    X = np.where(rng.random((2_000_000, 3)) < [0.5, 0.2, 0.01], 0.1, 0.7)
    assert_contract(X, topsvd.svd(X, 2, method=method, center=True, tol=0), center=True, tol=0)


def test_a_lazy_u_under_a_large_mean(table):
    X = table + 1e9
    result = topsvd.svd(da.from_array(X, (70, -1)), 3, center=True)
    found = true_residuals(standardize(X, True), result.U.compute(), result.s, result.Vt)
    assert (found <= result.residuals + 100 * np.finfo(float).eps * result.s[0]).all()


@pytest.mark.parametrize("layout", ["C", "F", "csr", "csc", "file"])
@pytest.mark.parametrize("junk", [1e300, 1e20, np.nan])
def test_rows_of_weight_zero_do_not_count(table, layout, junk):
    table[:, 5] = 0.1
    X, weights = np.r_[np.full((3, 40), junk), table], np.r_[0, 0, 0, np.ones(300)]
    found = topsvd.PCA(3, scale=True).fit(LAYOUTS[layout](X), sample_weight=weights)
    expected = topsvd.PCA(3, scale=True).fit(table)
    for name in ("singular_values_", "mean_", "scale_"):
        assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-6)


@pytest.mark.parametrize("steps", [0, 1, 3])
def test_a_share_is_kept_under_capped_power_steps(steps):
    X = planted(500, 300, SPECTRA["slow"](300))
    model = topsvd.PCA(0.9, svd_solver="randomized", iterated_power=steps).fit(X)
    assert model.explained_variance_ratio_.sum() > 0.9


@pytest.mark.parametrize("method", METHODS)
def test_an_exact_tie_is_exceeded_by_pca_and_met_by_svd(method):
    X = np.r_[np.eye(4), -np.eye(4)]
    assert topsvd.PCA(0.5, svd_solver=method).fit(X).n_components_ == 3
    assert len(topsvd.svd(X, energy=0.5, method=method).s) == 2


@pytest.mark.parametrize("cap", [1, 2, 3])
def test_a_pass_cap_that_suits_float64_suits_float32(cap):
    X = planted(20_000, 60, 0.7 ** np.arange(60))
    for dtype in ("f8", "f4"):
        model = topsvd.PCA(12, max_passes=cap).fit(X.astype(dtype))
        assert (model.converged_, model.n_iter_ <= cap) == (True, True)


def test_an_operator_gets_flat_vectors_unless_it_takes_blocks(table):
    def flat(multiply):
        return lambda vector: multiply(vector) if vector.ndim == 1 else pytest.fail("a column")

    operator = LinearOperator(table.shape, flat(table.dot), flat(table.T.dot), dtype="f8")
    assert_contract(table, topsvd.svd(operator, 3))
    with pytest.raises(ValueError, match="rmatvec"):
        topsvd.svd(LinearOperator(table.shape, table.dot, dtype="f8"), 3)


def test_a_centre_that_cancels_an_operator_is_in_its_residuals():
    row = np.linspace(1e8, 2e8, 50)[None]
    with pytest.warns(topsvd.ConvergenceWarning):
        result = topsvd.svd(LAYOUTS["operator"](row), 1, center=np.nextafter(row[0], 0))
    assert result.s[0] + result.residuals[0] >= np.linalg.norm(row - np.nextafter(row, 0))
