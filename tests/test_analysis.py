"""Outlier scores, rotation and the summary."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.linalg import hadamard
from sklearn.datasets import load_wine

import topsvd
from contract import standardize

WINE = load_wine(as_frame=True).data


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("whiten", [False, True])
def test_t2_and_q_split_a_standardized_row(table, whiten, store):
    model, A = topsvd.PCA(4, scale=True, whiten=whiten).fit(table), standardize(table, True, True)
    scores = A @ model.components_.T
    assert_allclose(model.hotelling_t2(store(table)), (scores**2 / scores.var(0, ddof=1)).sum(1))
    assert_allclose(model.q_statistic(store(table)), (A**2).sum(1) - (scores**2).sum(1))


@pytest.mark.parametrize(("rows", "alpha", "freedom"), [(5000, 0.05, 3), (300, 0.01, 1e9)])
def test_limits_hold_their_level_on_new_rows(rng, rows, alpha, freedom):
    X = rng.standard_t(freedom, (60_000, 10)) * np.r_[9, 5, np.ones(8)]
    model = topsvd.IncrementalPCA(2).fit(X[:rows])
    limits = model.outlier_limits(X[:rows], alpha)
    for measure, limit in zip((model.hotelling_t2, model.q_statistic), limits, strict=True):
        assert 0.5 * alpha < (measure(X[rows:]) > limit).mean() < 1.7 * alpha
    with pytest.raises(ValueError, match="alpha=5"):
        model.outlier_limits(X, 5)


@pytest.mark.parametrize(
    ("normalize", "squares"),
    [(True, [4.343001, 2.671391, 1.634504]), (False, [4.419659, 2.528049, 1.701188])],
)
def test_varimax_agrees_with_r(normalize, squares):
    """Against colSums(varimax(t(loadings), normalize, eps = 1e-14)$loadings^2) in R 4.2."""
    loadings = topsvd.PCA(3, scale=True).fit(WINE).loadings_
    rotated, rotation = topsvd.varimax(loadings, normalize=normalize)
    assert_allclose((rotated**2).sum(axis=1), squares, atol=1e-5)
    assert_allclose(rotation @ loadings, rotated, atol=1e-12)
    assert_allclose(rotation @ rotation.T, np.eye(3), atol=1e-12)
    assert (rotated.max(axis=1) > -rotated.min(axis=1)).all()


@pytest.mark.parametrize("angle", [0, 0.3, 0.7])
def test_varimax_of_two_components_with_an_unused_feature(angle):
    simple = np.array([[2.0, 2, 0, 0, 0], [0, 0, 1, 1, 0]])
    turn = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    assert_allclose(topsvd.varimax(turn @ simple)[0], simple, atol=1e-8)
    with pytest.raises(ValueError, match="transpose"):
        topsvd.varimax(simple.T)


def test_the_summary_as_a_frame_and_as_html():
    model = topsvd.PCA(2).fit(WINE.rename(columns={"proline": "<script>"}))
    summary = pickle.loads(pickle.dumps(model.summary()))
    frame, page = summary.to_frame(), summary._repr_html_()
    assert list(frame.index) == ["PC1", "PC2"]
    assert_allclose(frame["share"], model.explained_variance_ratio_)
    assert ("&lt;script&gt;" in page, "<script>" in page) == (True, False)
    assert all("in components_" in shown for shown in (summary, page, frame.columns[-1]))


@pytest.mark.parametrize(
    ("rows", "columns", "k", "weight"), [(30, 6, 3, None), (60, 30, 6, None), (50, 200, 3, 2.0)]
)
def test_limits_from_the_training_rows_hold_for_new_ones(rng, rows, columns, k, weight):
    alarms, spreads = [], np.r_[15, 10, 7, np.ones(columns - 3)]
    for _ in range(40):
        old, new = np.split(rng.normal(size=(rows + 300, columns)) * spreads, [rows])
        model = topsvd.PCA(k).fit(old, sample_weight=weight)
        t2, q = model.outlier_limits(old)
        alarms.append([(model.hotelling_t2(new) > t2).mean(), (model.q_statistic(new) > q).mean()])
    assert_allclose(np.mean(alarms, axis=0), 0.05, atol=0.025)


def test_limits_from_as_many_new_rows_are_their_quantiles(rng):
    old, new = rng.normal(size=(2, 400, 50))
    model = topsvd.PCA(5).fit(old)
    assert (model.q_statistic(new) > model.outlier_limits(new)[1]).mean() == 0.05


@pytest.mark.parametrize("size", [2, 4])
def test_varimax_leaves_a_start_at_its_minimum(size):
    rotated, _ = topsvd.varimax(hadamard(size).repeat(2, axis=1))
    assert_allclose(np.sort(np.abs(rotated), axis=0)[:-1], 0, atol=1e-6)
