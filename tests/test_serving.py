"""A fitted model applied to rows, and in forms that need no topsvd."""

import io
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits

import topsvd
from stress import LAYOUTS
from topsvd import PCA, IncrementalPCA, TruncatedSVD

DIGITS = load_digits().data[:400].astype("f4")  # Some of its columns are constant.
MODELS = [
    PCA(8),
    PCA(8, center=False),
    PCA(8, scale=True, whiten=True),
    PCA(whiten=True),
    PCA(0.9, center=np.ones(64), scale=np.r_[np.arange(1.0, 64), np.inf]),
    PCA(5, scale=True, missing="mean"),
    TruncatedSVD(8),
    IncrementalPCA(8, whiten=True),
]


def assert_close(found, right, share=1e-4):
    assert_allclose(found, right, atol=share * np.abs(right).max())


@given(
    rows=st.sampled_from([1, 2, 5, 17, 70, 300]),
    columns=st.sampled_from([3, 9, 50, 700, 1300]),
    k=st.integers(1, 40),
    layout=st.sampled_from(["C", "F", "strided", "csr", "csc", "file"]),
    dtypes=st.tuples(*[st.sampled_from(["f4", "f8"])] * 2),
    switches=st.tuples(*[st.booleans()] * 4),
)
def test_scores_and_distances_follow_their_definitions(rows, columns, k, layout, dtypes, switches):
    scale, whiten, gaps, by_columns = switches
    rng = np.random.default_rng(rows + columns + k)
    X = rng.normal(2, 1, (60 + rows, columns)) * (rng.random((60 + rows, columns)) < 0.3)
    X[:, 0] = 2015 + 6 * rng.random(len(X))
    model = PCA(min(k, columns - 1), scale=scale, whiten=whiten, missing="mean" if gaps else None)
    model.fit(X[:60].astype(dtypes[0]))
    model.components_ = np.asarray(model.components_, order="F" if by_columns else "C")
    new = np.where(gaps & (rng.random((rows, columns)) < 0.05), np.nan, X[60:]).astype(dtypes[1])

    units, V = model.scale_ if scale else 1, model.components_.astype("f8")
    A = np.nan_to_num(new - model._mean) / units
    scores = A @ V.T
    off = A - scores @ V
    given_rows, error = LAYOUTS[layout](new), 1e-5 if dtypes == ("f4", "f4") else 1e-9
    gains = model._whitening if whiten else 1
    assert_close(model.transform(given_rows), scores * gains, error)
    size = np.linalg.norm(A * units, axis=1).max()
    distances = np.linalg.norm(off * units, axis=1)
    assert_allclose(model.reconstruction_error(given_rows), distances, error, error * size)
    assert_allclose(model.q_statistic(given_rows), (off**2).sum(axis=1), error, error * size)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
@pytest.mark.parametrize("layout", ["C", "csr"])
def test_distances_whose_squares_are_out_of_range(table, layout, unit):
    X, model = table * (table > 0), PCA(3)
    right = model.fit(X).reconstruction_error(X)
    assert_allclose(
        model.fit(X * unit).reconstruction_error(LAYOUTS[layout](X * unit)), right * unit
    )


def test_a_sparse_query_copies_no_components(rng):
    X = sp.random_array((200, 50_000), density=1e-3, random_state=rng).tocsr()
    model = TruncatedSVD(20).fit(X)
    tracemalloc.start()
    scores = model.transform(X[:1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000
    assert model.components_.T.flags.c_contiguous
    assert_allclose(scores, X[:1] @ model.components_.T)


def test_a_servers_threads_get_the_same_bits():
    model, batches = PCA(30).fit(DIGITS), np.split(DIGITS, 4) * 20
    with ThreadPoolExecutor(8) as pool:
        assert_array_equal(
            list(pool.map(model.transform, batches)), list(map(model.transform, batches))
        )


@pytest.mark.parametrize("model", MODELS, ids=range(len(MODELS)))
def test_an_affine_map(model):
    weight, bias = (model := clone(model).fit(DIGITS)).to_affine()
    assert weight.dtype == bias.dtype == np.float32
    assert weight.flags.c_contiguous
    assert_close((DIGITS + 0.25) @ weight.T + bias, model.transform(DIGITS + 0.25))


@pytest.mark.parametrize("model", MODELS, ids=range(len(MODELS)))
@pytest.mark.parametrize("unit", [1, 1e-12])
def test_scikit_learns_own_objects(model, unit):
    frame = pd.DataFrame(DIGITS * np.float32(unit)).add_prefix("pixel ")
    model = clone(model).fit(frame)
    saved = pickle.dumps(model.to_sklearn())
    plain, scores = pickle.loads(saved), model.transform(frame)
    assert b"topsvd" not in saved
    assert_close(plain.transform(frame), scores)
    assert_array_equal(plain.feature_names_in_, frame.columns)
    assert_array_equal(plain.get_feature_names_out(), model.get_feature_names_out())
    assert_close(plain.inverse_transform(scores), model.inverse_transform(scores))


@pytest.mark.parametrize("model", MODELS, ids=range(len(MODELS)))
def test_onnx_and_skops_take_them(model):
    skl2onnx, runtime, skops = map(pytest.importorskip, ["skl2onnx", "onnxruntime", "skops.io"])
    plain, right = (model := clone(model).fit(DIGITS)).to_sklearn(), model.transform(DIGITS)
    session = runtime.InferenceSession(skl2onnx.to_onnx(plain, DIGITS[:1]).SerializeToString())
    assert_close(session.run(None, {"X": DIGITS})[0], right)
    assert_close(skops.loads(skops.dumps(plain), trusted=["numpy.dtype"]).transform(DIGITS), right)


def test_gaps_are_carried_over_or_refused(rng):
    X = np.choose(rng.choice(3, DIGITS.shape, p=[0.9, 0.05, 0.05]), [DIGITS, np.nan, -9]).astype(
        "f4"
    )
    model = PCA(5, center=False, missing="mean", missing_values=-9).fit(X)
    assert_close(model.to_sklearn().transform(X), model.transform(X))
    with pytest.raises(ValueError, match="missing='fit'"):
        PCA(2, missing="fit").fit(DIGITS).to_sklearn()


def test_a_model_in_a_file_object():
    model, file = PCA(3).fit(DIGITS), io.BytesIO()
    model.save(file)
    assert_array_equal(topsvd.load(io.BytesIO(file.getvalue())).components_, model.components_)
    with pytest.raises(ValueError, match="truncated"):
        topsvd.load(io.BytesIO(file.getvalue()[:-40]))
    with pytest.raises(TypeError, match="mode 'wb'"):
        model.save(io.StringIO())
