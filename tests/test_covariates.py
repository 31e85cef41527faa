"""`covariates=`, and scanpy's `regress_out`."""

import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.sparse.linalg import aslinearoperator

import topsvd
from contract import METHODS, assert_contract, residualize
from plink import populations, write_bed
from stress import LAYOUTS

STORES = [name for name in LAYOUTS if name != "operator"]


@pytest.fixture
def covariates(rng):
    return np.c_[np.arange(300) % 2, 1.7e9 + 1e3 * rng.random(300), rng.normal(size=300)]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize(("dtype", "strength"), [("f4", 1e2), ("f8", 1), ("f8", 1e6)])
def test_the_contract_holds(table, covariates, rng, method, store, dtype, strength):
    standard = (covariates - covariates.mean(axis=0)) / covariates.std(axis=0)
    X = (table + strength * standard @ rng.normal(size=(3, 40))).astype(dtype)
    how = {"center": True, "scale": True, "covariates": covariates}
    assert_contract(X, topsvd.svd(LAYOUTS[store](X), 4, method=method, **how), **how)


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("scale", [False, True, np.linspace(1, 3, 300)], ids=["no", "own", "given"])
def test_wide_data_with_gaps(table, rng, store, center, scale):
    X = np.where(rng.random((40, 300)) < 0.05, np.nan, table.T)
    how = {"center": center, "scale": scale, "covariates": rng.normal(size=(40, 2))}
    assert_contract(X, topsvd.svd(LAYOUTS[store](X), 3, missing="mean", **how), **how)


def test_an_answer_lost_in_rounding_is_not_called_converged(table, covariates):
    X = table + 1e13 * covariates[:, 2:]
    with pytest.warns(topsvd.ConvergenceWarning, match="rounding"):
        result = topsvd.svd(X, 3, covariates=covariates[:, 2:])
    assert_contract(X, result, covariates=covariates[:, 2:], must_converge=False)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("store", ["C", "csr", "file"])
def test_a_column_that_is_explained_is_not_scaled_up(table, dtype, store):
    C = table[:, :2]
    X = np.c_[C @ [0.3, 0.7] + 5, table[:, 2:]].astype(dtype)
    found = topsvd.svd(LAYOUTS[store](X), 3, center=True, scale=True, covariates=C)
    assert (found.scale[0], np.abs(found.Vt[:, 0]).max()) == (1, 0)
    assert_allclose(found.scale[1:], residualize(X, C, True, False)[:, 1:].std(axis=0, ddof=1))


@pytest.mark.parametrize(
    "dress",
    [
        lambda C: np.c_[C, C @ [1, 1e-9, 3], np.zeros(300), np.full(300, 0.1)],
        lambda C: pd.DataFrame({"batch": C[:, 0] > 0, "time": C[:, 1], "depth": C[:, 2]}),
        lambda C: sp.csr_array(C),
        lambda C: C.tolist(),
    ],
    ids=["spare", "frame", "sparse", "lists"],
)
def test_covariates_as_people_keep_them(table, covariates, dress):
    expected = topsvd.svd(table, 3, center=True, covariates=covariates).s
    assert_allclose(topsvd.svd(table, 3, center=True, covariates=dress(covariates)).s, expected)


@pytest.mark.parametrize("dress", [np.asarray, list, pd.Series])
def test_one_covariate_may_be_a_vector(table, dress):
    assert_contract(
        table, topsvd.svd(table, 2, covariates=dress(table[:, 0])), covariates=table[:, :1]
    )


def test_a_constant_covariate_is_centring(table):
    expected = topsvd.svd(table, 3, center=True).s
    for center in (False, True):
        assert_allclose(topsvd.svd(table, 3, center=center, covariates=np.ones(300)).s, expected)


def test_genotypes_take_covariates(tmp_path, rng):
    calls, C = populations(61, 400), rng.normal(size=(61, 2))
    opened = topsvd.open_bed(write_bed(tmp_path / "x.bed", calls))
    found = topsvd.svd(opened, 3, center=True, scale="binomial", missing="mean", covariates=C)
    X = np.where(calls < 0, np.nan, calls).astype("f4")
    assert_contract(X, found, True, found.scale, covariates=C)
    means = np.nanmean(X.astype("f8"), axis=0)
    assert_allclose(found.scale[means > 0], np.sqrt(means * (1 - means / 2))[means > 0])


def test_a_sparse_matrix_stays_sparse(rng):
    size = 200_000  # It would take 320 GB dense.
    places = rng.integers(size, size=(2, 400_000))
    X = sp.csr_array((1 / rng.random(400_000), tuple(places)), (size, size))
    C = np.c_[X[:, [int(X.data.argmax() % size)]].toarray(), rng.normal(size=size)]
    tracemalloc.start()
    found = topsvd.svd(X, 2, center=True, covariates=C)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.converged
    assert peak < 2e8
    assert np.abs(C.T @ found.U).max() < 1e-8 * np.abs(C).max()


def test_every_pass_is_counted_and_reported(table, covariates):
    records = []
    how = {"covariates": covariates, "method": "krylov", "center": True}
    found = topsvd.svd(table, 3, progress=records.append, **how)
    assert [record.passes for record in records] == list(range(1, found.passes + 1))
    assert topsvd.svd(table, 3, max_passes=8, **how).passes <= 8


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, C: {"covariates": C[1:]}, "covariates has 299 rows"),
        (lambda X, C: {"covariates": np.where(C[5, 2] == C, np.nan, C)}, "row 5, column 2"),
        (lambda X, C: {"covariates": pd.DataFrame({"lab": ["a"] * 300})}, "covariates.*'lab'"),
        (lambda X, C: {"missing": "fit"}, "covariates.*missing='fit'"),
        (lambda X, C: {"center": X[0]}, "covariates.*center"),
        (lambda X, C: {"max_passes": 3}, "covariates.*max_passes"),
        (lambda X, C: {"X": X + 1j}, "covariates.*complex"),
        (lambda X, C: {"X": X[None]}, "covariates.*stack"),
        (lambda X, C: {"X": aslinearoperator(X)}, "covariates.*LinearOperator"),
        (lambda X, C: {"X": da.from_array(X)}, "covariates.*Dask"),
        (lambda X, C: {"X": np.where(X[7, 3] == X, np.nan, X)}, "row 7, column 3"),
    ],
)
def test_refusals(table, covariates, change, message):
    with pytest.raises(ValueError, match=message):
        topsvd.svd(**{"X": table, "k": 2, "covariates": covariates} | change(table, covariates))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("keys", [["depth", "age"], "batch"])
@pytest.mark.parametrize("scale", [False, True])
def test_regress_out_is_scanpys(table, rng, keys, scale):
    scanpy = pytest.importorskip("scanpy")
    ours = scanpy.AnnData(sp.csr_matrix(table.clip(0).astype("f4")))
    ours.obs["depth"], ours.obs["age"] = table.sum(axis=1), rng.integers(80, size=300)
    ours.obs["batch"] = pd.Categorical(rng.choice(list("abc"), 300))
    ours.var["highly_variable"] = np.arange(40) % 5 > 0
    theirs = ours.copy()
    topsvd.scanpy.pca(ours, 3, regress_out=keys, scale=scale)
    scanpy.pp.regress_out(theirs, keys)
    if scale:
        scanpy.pp.scale(theirs)
    scanpy.pp.pca(theirs, 3)
    for name in ("variance", "variance_ratio"):
        assert_allclose(ours.uns["pca"][name], theirs.uns["pca"][name], rtol=1e-3)
    assert_allclose(np.abs(ours.obsm["X_pca"]), np.abs(theirs.obsm["X_pca"]), atol=2e-2)
    ours.obs.loc["4", "depth"] = np.nan
    with pytest.raises(ValueError, match=r"'depth'.*cell '4'"):
        topsvd.scanpy.pca(ours, 3, regress_out="depth")
