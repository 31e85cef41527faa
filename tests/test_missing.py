"""Tables with gaps. The conformance suite covers `missing="mean"` for each kind of storage."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
import xarray
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes, load_iris, load_wine
from sklearn.utils import get_tags

import topsvd
from contract import assert_contract, planted


@pytest.fixture
def low_rank(rng):
    whole = planted(200, 30, [90, 60, 30]) + rng.normal(size=30)
    return whole, np.where(rng.random(whole.shape) < 0.15, np.nan, whole)


@pytest.mark.parametrize("center", [False, True])
def test_every_spelling_of_missing(rng, center):
    codes = np.where(rng.random((60, 9)) < 0.2, -127, rng.integers(3, size=(60, 9))).astype("i1")
    meant = np.where(codes < 0, np.nan, codes)
    for X, code in (codes, -127), (np.ma.masked_less(codes, 0), None), (meant.tolist(), None):
        result = topsvd.svd(X, 3, center=center, missing="mean", missing_values=code)
        assert_contract(meant, result, center)


def test_weights_repeat_rows_with_gaps(low_rank, rng):
    X, weights = low_rank[1], rng.integers(3, size=200)
    model = topsvd.PCA(3, scale=True, missing="mean")
    expected = model.fit(X.repeat(weights, axis=0)).singular_values_
    assert_allclose(model.fit(X, sample_weight=weights).singular_values_, expected)


@pytest.mark.parametrize("missing", ["mean", "fit"])
def test_a_column_with_nothing_observed(low_rank, missing):
    X = low_rank[1]
    X[:, 4] = np.nan
    model = topsvd.PCA(3, scale=True, missing=missing).fit(X)
    assert (model.mean_[4], model.scale_[4]) == (0, 1)
    assert_allclose(model.components_[:, 4], 0, atol=1e-12)
    assert get_tags(model).input_tags.allow_nan


def test_an_infinity_is_never_missing(low_rank):
    X = low_rank[1]
    X[9, 2] = np.inf
    with pytest.raises(ValueError, match="infinity at row 9, column 2"):
        topsvd.svd(X, 2, missing="mean")


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_errors_count_a_gap_as_its_centre(low_rank, store):
    X = low_rank[1]
    model = topsvd.PCA(2, missing="mean").fit(X)
    filled = np.where(np.isnan(X), model.mean_, X)
    for measure in (model.reconstruction_error, model.q_statistic, model.score_samples):
        assert_allclose(measure(store(X)), measure(filled))


@pytest.mark.parametrize(("dtype", "error"), [("f8", 1e-4), ("f4", 1e-2)])
@pytest.mark.parametrize("scale", [False, True])
def test_fitting_recovers_the_gaps_of_old_and_new_rows(low_rank, scale, dtype, error):
    whole, X = low_rank[0], low_rank[1].astype(dtype)
    before = X.copy()
    model = topsvd.PCA(3, scale=scale, missing="fit").fit(X[:150])
    assert model.converged_
    assert_allclose(model.inverse_transform(model.transform(X)), whole, atol=error)
    assert np.array_equal(X, before, equal_nan=True)


def test_a_fill_that_still_moves_has_not_converged(low_rank):
    records = []
    with pytest.warns(topsvd.ConvergenceWarning, match="still moving"):
        result = topsvd.svd(low_rank[1], 3, missing="fit", max_passes=20, progress=records.append)
    assert not result.converged
    assert [record.passes for record in records] == list(range(1, result.passes + 1))
    assert result.passes <= 20


def test_what_fitting_cannot_take(low_rank):
    for X, size in (sp.csr_array(low_rank[1]), {"k": 2}), (low_rank[1], {"energy": 0.5}):
        with pytest.raises(ValueError, match="missing='fit' needs"):
            topsvd.svd(X, **size, missing="fit")


def holed(whole, share, seed=1):
    return np.where(np.random.default_rng(seed).random(whole.shape) < share, np.nan, whole)


def expected_rows(model, X):
    """Each gap as its mean under the model's own normal distribution, given the rest of its row."""
    filled, covariance = X.copy(), model.get_covariance()
    for row, gaps in zip(filled, np.isnan(X), strict=True):
        weights = np.linalg.solve(covariance[~gaps][:, ~gaps], (row - model.mean_)[~gaps])
        row[gaps] = model.mean_[gaps] + covariance[gaps][:, ~gaps] @ weights
    return filled


@pytest.mark.parametrize("options", [{}, {"scale": True}, {"center": False}, {"whiten": True}])
def test_a_gap_counts_as_its_expected_value(options):
    X = holed(load_wine().data, 0.2)
    X[0] = np.nan
    model = topsvd.PCA(3, missing="fit", **options).fit(X)
    filled = expected_rows(model, X)
    for measure in (model.transform, model.q_statistic, model.reconstruction_error):
        assert_allclose(measure(X), measure(filled), rtol=1e-6, atol=1e-7)
    refitted = topsvd.PCA(3, **options).fit(filled)
    assert_allclose(model.singular_values_, refitted.singular_values_, rtol=1e-6)


@pytest.mark.parametrize(("k", "share"), [(2, 0.3), (3, 0.2), (4, 0.1)])
@pytest.mark.parametrize("load", [load_diabetes, load_iris, load_wine])
def test_the_fill_beats_the_means(load, k, share):
    whole = load().data
    X = holed(whole, share)
    model = topsvd.PCA(k, scale=True, missing="fit").fit(X)
    ours, plain = (
        np.linalg.norm(((fill - whole) / whole.std(axis=0))[np.isnan(X)])
        for fill in (model.inverse_transform(model.transform(X)), np.nanmean(X, axis=0))
    )
    assert ours < plain


@pytest.mark.parametrize("tol", [1e-2, 1e-4, 1e-6])
@pytest.mark.parametrize("share", [0.1, 0.35])
def test_converged_bounds_the_distance_left_in_mixed_units(share, tol):
    X = holed(load_wine().data, share)
    model, exact = (topsvd.PCA(3, missing="fit", tol=t).fit(X) for t in (tol, 1e-10))
    distance = np.linalg.norm(expected_rows(model, X) - expected_rows(exact, X))
    assert distance < tol * exact.singular_values_[-1]


@pytest.mark.parametrize("constant", [0.0, 3.0, np.nan])
@pytest.mark.parametrize("solver", ["auto", "krylov"])
def test_a_constant_column_with_gaps_changes_nothing(solver, constant):
    X = holed(np.insert(load_wine().data, 4, constant, axis=1), 0.05)
    model = topsvd.PCA(3, scale=True, missing="fit", svd_solver=solver)
    right = model.fit_transform(np.delete(X, 4, axis=1))
    assert_allclose(model.fit_transform(X), right, atol=1e-4)
    assert not model.components_[:, 4].any()


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_fill_does_not_depend_on_the_unit(unit):
    X, model = holed(load_iris().data, 0.2), topsvd.PCA(2, missing="fit")
    assert_allclose(model.fit_transform(X * unit) / unit, model.fit_transform(X), atol=1e-5)


def test_a_fitted_fill_with_weights_repeats_rows(rng):
    X, weights = holed(load_iris().data, 0.2), rng.integers(3, size=150)
    X[np.argmin(weights), 0] = np.inf
    model = topsvd.PCA(2, scale=True, missing="fit")
    expected = model.fit(X.repeat(weights, axis=0)).singular_values_
    assert_allclose(model.fit(X, sample_weight=weights).singular_values_, expected, rtol=1e-5)


@pytest.mark.parametrize(("shape", "share"), [((3000, 60), 0.7), ((40, 5000), 0.3)])
def test_the_fill_takes_few_copies_of_a_data_array(shape, share):
    X = holed(planted(*shape, 300 * 0.5 ** np.arange(30)), share)
    tracemalloc.start()
    topsvd.PCA(3, missing="fit", tol=1e-3).fit(xarray.DataArray(X))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * X.nbytes
