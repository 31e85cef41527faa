"""Bad input gets a quick error that names the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import aslinearoperator

import topsvd
from contract import METHODS
from stress import LAYOUTS


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 0}, "k=0.* 1 to 40"),
        ({"k": 41}, "k=41.* 1 to 40"),
        ({"k": 2.0}, "k=2.0.* integer"),
        ({"k": True}, "k=True"),
        ({"k": None}, "either k"),
        ({"energy": 0.5}, "either k"),
        ({"k": None, "energy": 1.5}, r"energy=1.5.*\(0, 1\]"),
        ({"tol": -1}, r"tol=-1.*\[0, 1\)"),
        ({"tol": np.nan}, "tol=nan"),
        ({"method": "qr"}, "'qr'.*'krylov'"),
        ({"max_passes": 2, "method": "krylov"}, "max_passes=2.* at least 3"),
        ({"n_threads": 0}, "n_threads=0"),
        ({"center": np.ones(3)}, "each of 40 columns"),
        ({"scale": np.zeros(40)}, r"scale\[0\] is 0"),
        ({"scale": "binomial"}, "dosages from 0 to 2"),
        ({"missing": "median"}, "'median'.*'mean'"),
        ({"missing": "mean", "missing_values": np.inf}, "never means missing"),
        ({"center": "yes"}, "center='yes'"),
        ({"random_state": -1}, "random_state=-1"),
        ({"start": np.ones((2, 3))}, "40 entries"),
        ({"start": np.full((2, 40), np.nan)}, "start has a NaN"),
    ],
)
def test_bad_arguments(table, arguments, message):
    with pytest.raises(ValueError, match=message):
        topsvd.svd(table, **{"k": 2} | arguments)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones(5), r"shape \(5,\)"),
        (np.ones((2, 2, 2)), r"shape \(2, 2, 2\)"),
        ("table.csv", "open the file first"),
        ({"a": 1}, "not a matrix"),
        (pl.LazyFrame({"a": [1.0]}), "collect"),
        (np.ones((0, 3)), "0 sample"),
        (np.ones((3, 3), complex), "imaginary"),
        (sp.eye(3, dtype=complex), "imaginary"),
        (np.array([["a"]]), "dtype <U1"),
        (np.ma.masked_equal(np.eye(3), 1), "3 masked"),
        (pd.DataFrame({"a": [1.0, 2], "city": ["x", "y"]}), "'city'"),
        (pl.DataFrame({"a": [1.0, 2], "city": ["x", "y"]}), "'city'"),
        (pd.DataFrame({"a": [1.0, 2], "age": pd.array([1, None])}), "row 1.*'age'"),
        (pl.DataFrame({"a": [1.0, 2], "age": [1, None]}), "row 1.*'age'"),
        (np.full((9, 9), 3e38, "f4"), "overflows float32"),
    ],
)
def test_bad_matrices(X, message):
    with pytest.raises(ValueError, match=message):
        topsvd.PCA(1, center=False).fit(X)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("layout", sorted(set(LAYOUTS) - {"operator"}))
@pytest.mark.parametrize(("dtype", "bad"), [("f8", np.nan), ("f4", -np.inf)])
def test_the_first_non_finite_entry_is_named(table, dtype, bad, layout, method):
    X = table.astype(dtype)
    X[17, 30] = X[200, 2] = bad
    with pytest.raises(ValueError, match="row 17, column 30"):
        topsvd.svd(LAYOUTS[layout](X), 2, method=method)
    with pytest.raises(ValueError, match="row 2, column 200"):
        topsvd.svd(LAYOUTS[layout](X.T), 2, method=method)


@pytest.mark.parametrize("kind", [sp.csr_array, sp.csc_array])
@pytest.mark.parametrize(
    ("field", "index", "value"),
    [
        ("indices", 5, 300),
        ("indices", 5, -1),
        ("indptr", 0, 1),
        ("indptr", 3, 0),
        ("indptr", -1, 10**6),
    ],
)
def test_corrupt_sparse_indices(table, kind, field, index, value):
    X, model = kind(table), topsvd.PCA(2).fit(table)
    getattr(X, field)[index] = value
    calls = [topsvd.PCA(2).fit, topsvd.IncrementalPCA(2).partial_fit]
    for call in [*calls, model.transform, model.reconstruction_error]:
        with pytest.raises(ValueError, match="corrupt"):
            call(X)


def test_full_refuses_a_sparse_matrix_too_large_to_densify():
    with pytest.raises(ValueError, match="use method='auto'"):
        topsvd.svd(sp.eye(100_000, format="csr"), 2, method="full")


@pytest.mark.parametrize(
    "arguments", [{"scale": True}, {"k": None, "energy": 0.5}, {"method": "gram"}]
)
def test_what_an_operator_cannot_supply_is_refused(table, arguments):
    with pytest.raises(ValueError, match="LinearOperator"):
        topsvd.svd(aslinearoperator(table), **{"k": 2} | arguments)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.r_[-1, np.ones(299)], r"sample_weight\[0\] is -1"),
        (np.r_[np.ones(299), np.inf], r"sample_weight\[299\] is inf"),
        (np.full(300, 1 / 600), "rescale"),
        (np.ones(7), r"shape \(300,\)"),
    ],
)
def test_bad_weights(table, weights, message):
    with pytest.raises(ValueError, match=message):
        topsvd.PCA(2).fit(table, sample_weight=weights)


def test_a_workspace_that_cannot_fit_gives_its_size():
    huge = np.broadcast_to(1.0, (3_000_000, 3_000_000))
    with pytest.raises(MemoryError, match=r"workspace of \d+ MB"):
        topsvd.svd(huge, 5, method="gram")
