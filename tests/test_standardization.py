"""Weights, scales and missing codes at their edges."""

import dask.array as da
import dask.dataframe as dd
import ml_dtypes
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import topsvd
from contract import METHODS
from stress import LAYOUTS, Stored
from topsvd import PCA


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("rows", [100, 150, 178, 299])
def test_weights_that_are_shares_are_refused(table, rows, dtype):
    with pytest.raises(ValueError, match="sample_weight sums to"):
        PCA(2).fit(table[:rows], sample_weight=np.full(rows, 1 / rows, dtype))


def test_a_column_whose_observed_weight_is_a_share_is_not_left_unscaled(table):
    table[100:, 3] = np.nan
    with pytest.raises(ValueError, match="column 3's observed entries"):
        PCA(2, scale=True, missing="mean").fit(table, sample_weight=np.full(300, 0.01))


def test_a_small_total_weight_keeps_the_noise(table):
    light, plain = PCA(3).fit(table, sample_weight=2 / 300), PCA(3).fit(table)
    shares = [model.noise_variance_ / model.explained_variance_[0] for model in (light, plain)]
    assert_allclose(*shares)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("layout", ["C", "F", "csr", "file"])
@pytest.mark.parametrize(("dtype", "level"), [("f8", 1), ("f8", 1e20), ("f4", 3)])
def test_a_column_that_is_constant_but_for_rounding(table, dtype, level, layout, method):
    X = table.astype(dtype)
    ones = level * (np.sin(X[:, 0]) ** 2 + np.cos(X[:, 0]) ** 2)
    assert len(np.unique(ones)) > 1
    model = PCA(3, scale=True, svd_solver=method).fit(LAYOUTS[layout](np.c_[X, ones]))
    assert_allclose(model.singular_values_, PCA(3, scale=True).fit(X).singular_values_, rtol=1e-4)
    assert (model.scale_[-1], np.abs(model.components_[:, -1]).max()) == (1, 0)


@pytest.mark.parametrize("layout", ["C", "csr"])
@pytest.mark.parametrize("solver", ["auto", "krylov"])
def test_an_infinite_scale_is_like_dropping_the_column(table, tmp_path, solver, layout):
    X, scale = LAYOUTS[layout](table), np.r_[np.inf, np.linspace(1, 2, 39)]
    PCA(3, scale=scale, svd_solver=solver, tol=1e-12).fit(X).save(tmp_path / "model")
    model, without = topsvd.load(tmp_path / "model"), PCA(3, scale=scale[1:]).fit(table[:, 1:])
    for name in ("transform", "q_statistic", "score_samples"):
        assert_allclose(getattr(model, name)(X), getattr(without, name)(table[:, 1:]), atol=1e-8)
    rebuilt = model.inverse_transform(model.transform(X))
    assert_allclose(rebuilt[:, 0], table[:, 0].mean())
    assert_allclose(model.reconstruction_error(X), np.linalg.norm(table - rebuilt, axis=1))
    assert_allclose(model.get_precision()[1:, 1:], without.get_precision(), atol=1e-6)
    assert_allclose(topsvd.svd(X, 3, center=True, scale=scale).reconstruct(), rebuilt, atol=1e-5)


@pytest.mark.parametrize("missing", ["mean", "fit"])
@pytest.mark.parametrize("masked", [False, True])
def test_given_vectors_may_be_missing_only_where_nothing_is_observed(table, missing, masked):
    land = np.c_[np.full(300, np.nan), table]
    X = np.ma.masked_invalid(land) if masked else land
    model = PCA(3, center=X.mean(axis=0), scale=X.std(axis=0, ddof=1), missing=missing).fit(X)
    assert_allclose(model.transform(X), PCA(3, scale=True).fit_transform(table), atol=1e-5)
    for name in ("center", "scale"):
        with pytest.raises(ValueError, match=rf"{name}\[1\] is NaN"):
            PCA(3, missing=missing, **{name: np.r_[1, np.nan, np.ones(39)]}).fit(X)


def mixed(X):
    return pd.DataFrame(X).add_prefix("c").astype({"c0": "f4", "c1": "f4"})


def tensor(X, dtype, sparse=False):
    torch = pytest.importorskip("torch")
    dense = torch.tensor(X).to(getattr(torch, dtype))
    return dense.to_sparse() if sparse else dense


CODED = {
    "bfloat16": lambda X: X.astype(ml_dtypes.bfloat16),
    "float8": lambda X: X.astype(ml_dtypes.float8_e4m3fn),
    "float8 file": lambda X: Stored(X.astype(ml_dtypes.float8_e4m3fn)),
    "float8 Dask": lambda X: da.from_array(X.astype(ml_dtypes.float8_e4m3fn), (100, -1)),
    "pandas": mixed,
    "nullable pandas": lambda X: mixed(X).astype({"c2": "Float32"}),
    "sparse pandas": lambda X: mixed(X).astype({"c2": pd.SparseDtype("f4", 0)}),
    "polars": lambda X: polars.from_pandas(mixed(X)),
    "Arrow": lambda X: pa.Table.from_pandas(mixed(X)),
    "Dask frame": lambda X: dd.from_pandas(mixed(X), 3),
    "bfloat16 tensor": lambda X: tensor(X, "bfloat16"),
    "float8 tensor": lambda X: tensor(X, "float8_e4m3fn"),
    "sparse half tensor": lambda X: tensor(X, "float16", sparse=True),
}


@pytest.mark.parametrize("kind", CODED)
def test_a_missing_code_is_rounded_as_each_column_was(table, rng, kind):
    gaps = rng.random(table.shape) < 0.05
    coded, holed = (CODED[kind](np.where(gaps, gap, table)) for gap in (-99.99, np.nan))
    model, right = PCA(2, missing="mean", missing_values=-99.99), PCA(2, missing="mean")
    assert_allclose(model.fit_transform(coded), right.fit_transform(holed), atol=1e-4)
    result = topsvd.svd(coded, 2, center=True, missing="mean", missing_values=-99.99)
    assert_allclose(result.s, right.singular_values_, rtol=1e-5)


@pytest.mark.parametrize(
    "frame",
    [
        pa.table({"dose": pa.array([1, None, 2, 6]).dictionary_encode(), "b": [1.0, 2, 3, 5]}),
        pd.DataFrame({"dose": pd.Categorical([1, None, 2, 6]), "b": [1.0, 2, 3, 5]}),
        pd.DataFrame({"dose": [1, np.nan, 2, 6], "b": [1.0, 2, 3, 5]}).astype(
            pd.SparseDtype("f8", pd.NA)
        ),
    ],
    ids=["dictionary", "categories", "sparse"],
)
def test_nulls_of_encoded_columns_are_missing(frame):
    assert_array_equal(PCA(1, missing="mean").fit(frame).mean_, [3, 2.75])
