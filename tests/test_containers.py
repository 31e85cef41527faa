"""Frames, labelled arrays and unusual number types give the result of a clean array."""

import tracemalloc
from decimal import Decimal

import dask.dataframe as dd
import ml_dtypes
import netCDF4
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
import xarray as xr
from numpy.testing import assert_allclose
from scipy.sparse.linalg import LinearOperator

import topsvd
from topsvd._inputs.subset import _Subset, some_columns

FRAMES = {
    "arrow table": pa.Table.from_pandas,
    "arrow batch": pa.RecordBatch.from_pandas,
    "polars": pl.from_pandas,
    "dask": lambda frame: dd.from_pandas(frame, npartitions=4),
    "sparse pandas": lambda frame: frame.astype(pd.SparseDtype(float, 0)),
    "nullable pandas": lambda frame: frame.astype("Float64"),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_frames_keep_their_names(table, kind):
    frame = pd.DataFrame(table).add_prefix("x")
    model, expected = topsvd.PCA(3).fit(FRAMES[kind](frame)), topsvd.PCA(3).fit_transform(table)
    assert list(model.feature_names_in_) == list(frame.columns)
    assert_allclose(model.transform(FRAMES[kind](frame)), expected, atol=1e-6)
    with pytest.raises(ValueError, match="same order"):
        model.transform(FRAMES[kind](frame.iloc[:, ::-1]))


@pytest.mark.parametrize("kind", FRAMES)
def test_nulls_are_missing(table, kind):
    table[::7, 3] = np.nan
    found = topsvd.svd(FRAMES[kind](pd.DataFrame(table).add_prefix("x")), 3, missing="mean")
    assert_allclose(found.s, topsvd.svd(table, 3, missing="mean").s)


def test_a_sparse_frame_is_not_made_dense():
    frame = pd.DataFrame.sparse.from_spmatrix(sp.eye(40_000, 300, format="csc") * 1.0)
    frame = frame.astype(pd.SparseDtype(float, 0))
    tracemalloc.start()
    topsvd.svd(frame, 2, compute_u=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 40_000 * 300 / 5


@pytest.mark.parametrize(
    "stored",
    [
        lambda X: X.astype(ml_dtypes.bfloat16),
        lambda X: X.astype(np.longdouble),
        lambda X: [[Decimal(int(x)) for x in row] for row in X],
        lambda X: pd.DataFrame(X).map(Decimal),
        lambda X: pd.DataFrame(X).astype("category"),
        lambda X: pl.DataFrame(X, orient="row").cast(pl.Decimal(9, 2)),
        xr.DataArray,
    ],
)
def test_other_kinds_of_number(rng, stored):
    X = rng.integers(9, size=(30, 5)).astype(float)
    assert_allclose(topsvd.svd(stored(X), 2).s, np.linalg.svd(X).S[:2], rtol=1e-5)


def test_xarray_scores_go_back(table):
    model = topsvd.PCA(3).fit(table)
    scores = model.transform(table)
    assert_allclose(model.inverse_transform(xr.DataArray(scores)), model.inverse_transform(scores))


def test_a_packed_netcdf_variable(table, tmp_path):
    with netCDF4.Dataset(tmp_path / "x.nc", "w") as file:
        axes = [file.createDimension(name, n) for name, n in zip("tx", table.shape, strict=True)]
        variable = file.createVariable("v", "i2", axes, fill_value=-999)
        variable.scale_factor, variable.add_offset = 0.001, 2.0
        variable[:] = np.ma.masked_greater(table, 3)
        found, unpacked = topsvd.svd(variable, 3, missing="mean"), variable[:].filled(np.nan)
    assert_allclose(found.s, topsvd.svd(unpacked, 3, missing="mean").s)


class Buffered(LinearOperator):
    """It returns the same memory from every product, and has `args` of its own."""

    args = 7

    def __init__(self, X):
        super().__init__(X.dtype, X.shape)
        self.X, self.images = X, (np.empty(len(X)), np.empty(X.shape[1]))

    def _matvec(self, vector):
        return np.dot(self.X, vector, out=self.images[0])

    def _rmatvec(self, vector):
        return np.dot(self.X.T, vector, out=self.images[1])


def test_an_operator_that_reuses_its_memory(table):
    assert_allclose(topsvd.svd(Buffered(table), 3).s, topsvd.svd(table, 3).s)


def test_a_mask_survives_a_choice_of_columns(table):
    X = np.ma.array(table, mask=table > 3)
    for chosen in (some_columns(X, np.arange(1, 40)), _Subset(X, np.arange(1, 40))):
        with pytest.raises(ValueError, match="missing value"):
            topsvd.svd(chosen, 2)
