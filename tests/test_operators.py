"""One conformance suite, which every way of storing a matrix passes."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import topsvd
from contract import METHODS, SPECTRA, assert_contract, planted, standardize, true_residuals
from stress import LAYOUTS


def unaligned(X):
    shifted = np.empty(X.nbytes + 1, "u1")[1:].view(X.dtype).reshape(X.shape)
    shifted[:] = X
    shifted.flags.writeable = False
    return shifted


def untidy(X, kind):
    """Each entry split in two, out of order, among explicit zeros."""
    tidy = kind(X)
    lines = np.repeat(np.arange(len(tidy.indptr) - 1), np.diff(tidy.indptr))
    order = np.argsort(np.tile(lines, 3) + np.random.default_rng(0).random(3 * tidy.nnz) / 2)
    data = np.concatenate([tidy.data - 1, np.ones_like(tidy.data), np.zeros_like(tidy.data)])
    return kind((data[order], np.tile(tidy.indices, 3)[order], 3 * tidy.indptr), shape=X.shape)


def wide_indices(X):
    matrix = sp.csr_matrix(X)
    matrix.indices, matrix.indptr = matrix.indices.astype("i8"), matrix.indptr.astype("i8")
    return matrix


STORES = LAYOUTS | {
    "unaligned": unaligned,
    "swapped": lambda X: X.astype(X.dtype.newbyteorder()),
    "pandas": pd.DataFrame,
    "polars": lambda X: pl.DataFrame(X, orient="row"),
    "coo": sp.coo_array,
    "csr64": wide_indices,
    "untidy csr": lambda X: untidy(X, sp.csr_array),
    "untidy csc": lambda X: untidy(X, sp.csc_array),
    "dask": lambda X: da.from_array(X, chunks=(70, 50)),
    "sparse dask": lambda X: da.from_array(X, chunks=(70, 50)).map_blocks(sp.csr_matrix),
}


@pytest.fixture(params=["tall", "wide"])
def counts(request, rng):
    """Counts with an empty row, an empty column and a dense column far from zero."""
    shape = (130, 45) if request.param == "tall" else (45, 130)
    X = rng.poisson(np.exp(rng.normal(size=(shape[0], 3)) @ rng.normal(size=(3, shape[1])) / 2 - 1))
    X[4], X[:, 7] = 0, 0
    X[:, 9] += 100
    return X.astype("f8")


@pytest.mark.parametrize("store", STORES)
class TestConformance:
    @pytest.mark.parametrize("method", METHODS)
    @pytest.mark.parametrize(("dtype", "center"), [("f8", True), ("f4", True), ("i2", False)])
    def test_contract(self, counts, store, dtype, center, method):
        if store == "operator" and (method in ("gram", "full") or dtype == "f4"):
            pytest.skip("an operator gives no entries, and rounds a large float32 mean itself")
        X, scale = counts.astype(dtype), center and store != "operator"
        k = 1 if method == "power" and "dask" in store else 5
        result = topsvd.svd(STORES[store](X), k, method=method, center=center, scale=scale)
        assert_contract(X, result, center, scale)

    @pytest.mark.parametrize("method", ["krylov", "gram", "full"])
    def test_given_centre_and_scale(self, counts, store, method, rng):
        if store == "operator" and method != "krylov":
            pytest.skip("an operator gives no entries")
        given = {"center": counts[:9].mean(axis=0), "scale": rng.uniform(1, 9, counts.shape[1])}
        result = topsvd.svd(STORES[store](counts), 4, method=method, **given)
        assert_contract(counts, result, **given)

    @pytest.mark.parametrize("method", ["krylov", "gram", "full"])
    @pytest.mark.parametrize("code", [None, -9])
    def test_gaps(self, counts, store, method, code, rng):
        if store == "operator":
            pytest.skip("an operator gives no entries")
        gaps = rng.random(counts.shape) < 0.1
        X, meant = (np.where(gaps, value, counts) for value in (code or np.nan, np.nan))
        how = {"center": True, "scale": True, "missing": "mean", "missing_values": code}
        assert_contract(meant, topsvd.svd(STORES[store](X), 4, method=method, **how), True, True)
        model = topsvd.PCA(4, **how).fit(STORES[store](X))
        expected = standardize(meant, True, True) @ model.components_.T
        assert_allclose(model.transform(STORES[store](X)), expected, atol=1e-9)

    def test_transform(self, counts, store):
        model = topsvd.PCA(4).fit(STORES[store](counts))
        expected = (counts - counts.mean(axis=0)) @ model.components_.T
        assert_allclose(model.transform(STORES[store](counts)), expected, atol=1e-10)

    def test_weights_repeat_rows(self, counts, store, rng):
        weights = rng.integers(4, size=len(counts))
        weighted = topsvd.PCA(4, tol=1e-10).fit(STORES[store](counts), sample_weight=weights)
        repeated = topsvd.PCA(4, tol=1e-10).fit(counts.repeat(weights, axis=0))
        for name in ("components_", "explained_variance_", "mean_"):
            assert_allclose(getattr(weighted, name), getattr(repeated, name), atol=1e-7)
        assert weighted.n_samples_ == len(counts)


@pytest.mark.parametrize("method", ["krylov", "gram"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2"])
def test_compact_types_over_their_whole_range(rng, dtype, order, method):
    X = np.frombuffer(rng.bytes(700 * 37 * np.dtype(dtype).itemsize), dtype).reshape(700, 37)
    X = X.view("u1") > 127 if dtype == "?" else np.where(np.isfinite(X), X, X.dtype.type(0))
    X = np.asarray(X, order=order)
    assert_contract(X, topsvd.svd(X, 3, method=method, center=True), center=True)


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("dtype", ["i1", "u1"])
def test_eight_bit_entries_as_far_as_can_be_from_the_typical_row(rng, dtype, center):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    X = np.where(rng.random((641, 300)) < 0.99, high, low).astype(dtype)
    X[::64] = low
    X[:, ::2] = ~X[:, ::2]
    result = topsvd.svd(X, 3, method="gram", center=center, tol=1e-12)
    assert_contract(X, result, center=center, tol=1e-12)


@pytest.mark.parametrize("method", ["krylov", "gram", "full"])
@pytest.mark.parametrize("kind", [sp.csr_array, sp.csc_array])
def test_repeated_booleans_count_once(counts, kind, method):
    X = untidy(counts, kind)
    X.data = X.data != 0
    assert_contract(counts > 0, topsvd.svd(X, 3, method=method, center=True), center=True)
    model = topsvd.PCA(3).fit(X)
    for use in (model.transform, model.reconstruction_error):
        assert_allclose(use(X), use(counts > 0), atol=1e-9)


@pytest.mark.parametrize("kind", [sp.csr_array, sp.csc_array])
def test_an_untidy_matrix_is_left_as_it_was(counts, kind):
    X, twin = untidy(counts, kind), untidy(counts, kind)
    topsvd.PCA(3).fit(X).reconstruction_error(X)
    for field in ("data", "indices", "indptr"):
        assert_array_equal(getattr(X, field), getattr(twin, field))


@pytest.mark.parametrize("layout", ["C", "F", "csr", "csc"])
@pytest.mark.parametrize("shape", [(5000, 700), (700, 5000)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_many_tiles_and_threads(rng, dtype, shape, layout):
    X = rng.normal(size=(shape[0], 12)) / np.arange(1, 13) @ rng.normal(size=(12, shape[1])) + 1
    X = (X * (rng.random(shape) < 0.3)).astype(dtype)
    result = topsvd.svd(LAYOUTS[layout](X), 9, center=True, method="krylov", n_threads=3)
    assert_contract(X, result, center=True)


@pytest.mark.parametrize("layout", ["C", "F", "csr"])
def test_the_bits_do_not_depend_on_which_thread_takes_a_block(rng, layout):
    X = rng.normal(size=(30_000, 6)) @ rng.normal(size=(6, 200)) * (rng.random((30_000, 200)) < 0.5)
    options = {"center": True, "method": "krylov", "max_passes": 99, "n_threads": 3}
    first, *others = (topsvd.svd(LAYOUTS[layout](X), 3, **options) for _ in range(4))
    assert_contract(X, first, center=True)
    for other in others:
        assert_array_equal(other.U, first.U)


@pytest.mark.parametrize(
    ("spectrum", "method"),
    [(name, "krylov") for name in SPECTRA] + [("fast", "power"), ("stepped", "randomized")],
)
@pytest.mark.parametrize(("dtype", "wide"), [("f4", False), ("f8", True)])
def test_many_lines_stored_along_the_long_side(spectrum, method, dtype, wide, plans):
    """Solvers keep long vectors here, and so read each line whole."""
    X = np.asfortranarray(planted(900, 800, SPECTRA[spectrum](200)), dtype)
    X = X.T if wide else X
    result = topsvd.svd(X, 8, center=True, method=method)
    first = plans()[0]
    assert first["side"] == ("columns" if wide else "rows")
    assert_contract(X, result, center=True)
    assert_contract(X, topsvd.svd(X, 8, center=True, method=method, start=result.Vt), center=True)


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i2"])
@pytest.mark.parametrize("shape", [(9001, 64), (9001, 65), (9001, 101), (4211, 797)])
def test_strips_across_lines(rng, shape, dtype, wide):
    """A cap on passes keeps the vectors short, so each tile takes a piece of every line."""
    X = rng.normal(size=(shape[0], 12)) / np.arange(1, 13) @ rng.normal(size=(12, shape[1]))
    X = np.asfortranarray(300 * X + 100 * rng.normal(size=shape) + 50, dtype)
    X = X.T if wide else X
    options = {"method": "krylov", "max_passes": 200, "n_threads": 2}
    assert_contract(X, topsvd.svd(X, 9, center=True, scale=True, **options), True, True)
    weights = rng.integers(3, size=len(X))
    model = topsvd.PCA(3, svd_solver="krylov", max_passes=200).fit(X, sample_weight=weights)
    repeated = topsvd.PCA(3, svd_solver="gram").fit(X.repeat(weights, axis=0))
    assert_allclose(model.explained_variance_ratio_, repeated.explained_variance_ratio_, rtol=1e-5)


def test_scale_of_a_sparse_column_with_a_large_mean_and_one_gap(rng):
    X = rng.normal(size=(4000, 6)) + 1e4
    X[0] = 0
    assert_contract(X, topsvd.svd(sp.csr_array(X), 1, center=True, scale=True), True, True)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_residuals_cover_the_largest_mean_that_a_sparse_column_can_have(rng, dtype, scale):
    X = np.tile(rng.normal(1e4, size=6).astype(dtype), (200_000, 1))
    X[-1] = 0
    result = topsvd.svd(sp.csr_array(X), 1, center=True, scale=scale)
    A = standardize(X, center=True, scale=scale)
    floor = 100 * np.finfo(dtype).eps * result.s[0]
    assert result.converged
    assert true_residuals(A, *(part.astype("f8") for part in result)) <= result.residuals + floor
    if scale:
        exact = X[0].astype("f8") / np.sqrt(len(X))
        np.testing.assert_allclose(result.scale, exact, rtol=50 * np.finfo(dtype).eps)


def test_more_than_two_billion_entries():
    row = np.arange(40_000, dtype="u1")
    result = topsvd.svd(np.broadcast_to(row, (54_000, 40_000)), 1, compute_u=False)
    assert result.s[0] == pytest.approx(np.linalg.norm(row) * 54_000**0.5)


def test_lists():
    assert topsvd.svd([[3, 0], [0, 4]], 2).s == pytest.approx([4, 3])


def test_an_operators_exception_reaches_the_caller():
    failure = KeyError("mine")

    def fail(_):
        raise failure

    with pytest.raises(KeyError) as caught:
        topsvd.svd(LinearOperator((30, 20), fail, fail, dtype="f8"), 2)
    assert caught.value is failure


@pytest.mark.parametrize("method", ["krylov", "randomized", "power"])
@pytest.mark.parametrize("factor", [1.01, -1])
def test_an_rmatvec_that_is_not_the_transpose_does_not_converge(table, factor, method):
    wrong = LinearOperator(table.shape, table.dot, lambda u: factor * table.T @ u, dtype="f8")
    with pytest.warns(topsvd.ConvergenceWarning, match="rmatvec" if method == "krylov" else None):
        assert not topsvd.svd(wrong, 2, method=method).converged


def test_an_operator_has_no_frobenius_error(table):
    assert topsvd.svd(aslinearoperator(table), 2).frobenius_error is None
