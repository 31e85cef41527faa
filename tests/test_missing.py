"""Tables with gaps. The conformance suite covers `missing="mean"` for each kind of storage."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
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
