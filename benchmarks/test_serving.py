"""What a fitted model does with rows, beside the line of NumPy or SciPy that would do it."""

from functools import cache, partial

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import topsvd
from workloads import counts, generated

pytestmark = pytest.mark.benchmark(group="serving")


@cache
def fitted():
    X = generated(20_000, 768, "f4")
    return X, topsvd.PCA(50).fit(X)


def scores(model, X):
    return X @ model.components_.T - model.mean_ @ model.components_.T


def distances(model, X):
    centred = X - model.mean_
    return np.linalg.norm(centred - centred @ model.components_.T @ model.components_, axis=1)


def restored(model, T):
    return T @ model.components_ + model.mean_


@pytest.mark.parametrize("rows", [1, 100, 20_000])
@pytest.mark.parametrize(
    ("method", "by_hand"),
    [("transform", scores), ("reconstruction_error", distances), ("inverse_transform", restored)],
)
def test_dense(duel, method, by_hand, rows):
    X, model = fitted()
    X = model.transform(X[:rows]) if method == "inverse_transform" else X[:rows]
    about = f"`{method}`, {rows:,} x 768 float32, k=50"
    found = duel(about, partial(getattr(model, method), X), {"NumPy": partial(by_hand, model, X)})
    assert_allclose(found, by_hand(model, X), atol=1e-4 * abs(found).max())


@pytest.mark.parametrize("rows", [1, 20_000])
def test_sparse(duel, rows):
    X = sp.csr_array(counts(20_000, 10_000))
    model, X = topsvd.TruncatedSVD(50).fit(X), X[:rows]
    W = np.ascontiguousarray(model.components_.T)
    about = f"`transform`, {rows:,} x 10,000 sparse, k=50"
    found = duel(about, partial(model.transform, X), {"SciPy": lambda: X @ W})
    assert_allclose(found, X @ W, atol=1e-4 * abs(found).max())


@pytest.mark.parametrize("rows", [1, 20_000])
def test_frame(duel, rows):
    frame = pl.DataFrame(fitted()[0][:, :100])
    model, frame = topsvd.PCA(10).fit(frame), frame[:rows]
    about = f"`transform`, {rows:,} x 100 in polars, k=10"
    found = duel(
        about, partial(model.transform, frame), {"NumPy": lambda: scores(model, frame.to_numpy())}
    )
    assert_allclose(found, scores(model, frame.to_numpy()), atol=1e-4 * abs(found).max())
