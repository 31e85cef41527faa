"""The estimators' public attributes are the truth, whoever has set them."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import topsvd


def cut(model):
    model.components_ = model.components_[:2]
    model.explained_variance_ = model.explained_variance_[:2]


def reorder(model):
    model.components_[:] = model.components_[::-1].copy()
    model.explained_variance_[:] = model.explained_variance_[::-1].copy()


def regularise(model):
    model.explained_variance_ += 1


def move(model):
    model.mean_[3] += 5


@pytest.mark.parametrize("edit", [cut, reorder, regularise, move])
@pytest.mark.parametrize("kind", [topsvd.PCA, topsvd.IncrementalPCA])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_edits_are_followed(table, dtype, kind, edit):
    X = table.astype(dtype)
    model = kind(4, whiten=True).fit(X)
    model.transform(X[:1])
    edit(model)
    deviations = model.explained_variance_**0.5
    expected = (X - model.mean_) @ model.components_.T / deviations
    for same in (model, pickle.loads(pickle.dumps(model))):
        assert_allclose(same.transform(X), expected, atol=1e-4)
        assert_allclose(same.transform(X[:1]), expected[:1], atol=1e-4)
    rows = expected * deviations @ model.components_ + model.mean_
    assert_allclose(model.inverse_transform(expected), rows, atol=1e-4)


def test_a_model_rebuilt_from_public_attributes(table):
    fitted, rebuilt = topsvd.PCA(3, whiten=True).fit(table), topsvd.PCA(3, whiten=True)
    for name in ("components_", "mean_", "explained_variance_"):
        setattr(rebuilt, name, getattr(fitted, name).tolist())
    assert_allclose(rebuilt.transform(table), fitted.transform(table))


def test_attributes_that_disagree_are_named(table):
    model = topsvd.PCA(3, whiten=True).fit(table)
    model.components_ = model.components_[:2]
    with pytest.raises(ValueError, match="explained_variance_ has shape"):
        model.transform(table)


def test_weights_are_routed_past_pca_unless_it_asks(table, rng):
    y, weights = table[:, 0], rng.uniform(1, 5, 300)
    with sklearn.config_context(enable_metadata_routing=True):
        ridge = Ridge().set_fit_request(sample_weight=True)
        for asks, mean in (False, table.mean(axis=0)), (True, weights @ table / weights.sum()):
            pca = topsvd.PCA(3).set_fit_request(sample_weight=True) if asks else topsvd.PCA(3)
            make_pipeline(pca, ridge).fit(table, y, sample_weight=weights)
            assert_allclose(pca.mean_, mean)


def test_labels_are_judged_before_any_pass(table):
    frame = pd.DataFrame(table, columns=["a", *range(39)])
    with pytest.raises(TypeError, match="string names"):
        topsvd.PCA(2, progress=lambda _: pytest.fail("a pass was made")).fit(frame)


def test_a_row_is_centred_on_the_float64_mean(table):
    X = (table + 1e6).astype("f4")
    scores = topsvd.PCA(3).fit_transform(X)
    assert np.abs(scores.mean(axis=0)).max() < 1e-5
