"""The stand-in for scanpy.pp.pca. These need the `backends` extra."""

import tracemalloc
from functools import partial

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import topsvd
from contract import standardize

anndata, scanpy = pytest.importorskip("anndata"), pytest.importorskip("scanpy")


@pytest.fixture
def cells(rng):
    rates = np.exp(rng.normal(size=(300, 5)) / np.arange(1, 6) @ rng.normal(size=(5, 90)) - 1)
    data = anndata.AnnData(sp.csr_matrix(np.log1p(rng.poisson(rates)), dtype="f4"))
    data.var["highly_variable"] = rng.random(90) < 0.7
    data.layers["dense"] = data.X.toarray()
    return data


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"mask_var": None, "dtype": "f8"},
        {"layer": "dense", "key_added": "k"},
        {"zero_center": False},
        {"svd_solver": "arpack"},
    ],
)
def test_it_writes_what_scanpy_writes(cells, options, tmp_path):
    ours = topsvd.scanpy.pca(cells, 3, copy=True, **options)
    assert not cells.obsm
    scanpy.pp.pca(cells, 3, **options)
    ours.write_h5ad(tmp_path / "x.h5ad")
    for slot in ("obsm", "varm"):
        [(key, expected)] = getattr(cells, slot).items()
        assert_allclose(getattr(ours, slot)[key], expected, atol=2e-3, strict=True)
    [(key, expected)] = cells.uns.items()
    assert ours.uns[key]["params"] == expected["params"]
    for name in ("variance", "variance_ratio"):
        assert_allclose(ours.uns[key][name], expected[name], rtol=1e-3)


@pytest.mark.parametrize("kind", [sp.csr_matrix, sp.csc_matrix, np.asarray])
@pytest.mark.parametrize("place", ["memory", "backed", "dask"])
@pytest.mark.parametrize("rows", [300, 30])
def test_scaling_wherever_the_matrix_is(cells, rows, place, kind, tmp_path):
    data = anndata.AnnData(kind(cells.layers["dense"][:rows]), var=cells.var)
    A = standardize(data.X[:, data.var["highly_variable"].to_numpy()], True, True)
    if place == "backed":
        data.write_h5ad(tmp_path / "x.h5ad")
        data = anndata.read_h5ad(tmp_path / "x.h5ad", backed="r")
    elif place == "dask":
        data.X = da.from_array(cells.layers["dense"][:rows], (70, -1)).map_blocks(kind)
    topsvd.scanpy.pca(data, 3, scale=True)
    lengths = np.linalg.norm(np.asarray(data.obsm["X_pca"]), axis=0)
    assert_allclose(lengths, np.linalg.svd(A).S[:3], rtol=1e-4)


def test_a_mask_too_large_to_gather_copies_no_more_than_a_few_blocks(rng, monkeypatch):
    monkeypatch.setattr("topsvd._inputs.subset._SHARE_OF_MEMORY", 1e-4)
    monkeypatch.setattr("topsvd._inputs.files.BLOCK_BYTES", 1 << 20)
    data = anndata.AnnData(rng.random((50_000, 200), "f4"))
    tracemalloc.start()
    topsvd.scanpy.pca(data, 2, mask_var=np.arange(200) > 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.X.nbytes / 3


def test_an_anndata_is_not_a_matrix(cells):
    with pytest.raises(ValueError, match="pass its X"):
        topsvd.svd(cells, 2)
    with pytest.raises(ValueError, match="mask_var='nope'"):
        topsvd.scanpy.pca(cells, mask_var="nope")


def test_a_bare_matrix_and_the_default_count(cells, request):
    request.addfinalizer(partial(setattr, scanpy.settings, "N_PCS", scanpy.settings.N_PCS))
    scanpy.settings.N_PCS = 4
    ours, theirs = (pca(cells.X, return_info=True) for pca in (topsvd.scanpy.pca, scanpy.pp.pca))
    for found, expected in zip(ours, theirs, strict=True):
        assert_allclose(found, expected, atol=2e-3)


def test_the_scales_are_stored_as_scanpy_stores_them(cells):
    expected = scanpy.pp.scale(cells.copy(), copy=True).var
    topsvd.scanpy.pca(cells, 3, scale=True, mask_var=None)
    assert_allclose(cells.var[["mean", "std"]], expected[["mean", "std"]], rtol=1e-5)


def test_a_bad_entry_is_placed_among_all_the_genes(cells):
    cells.layers["dense"][7, 80] = np.inf
    with pytest.raises(ValueError, match="row 7, column 80"):
        topsvd.scanpy.pca(cells, 3, layer="dense", mask_var=np.arange(90) >= 50)
    assert not cells.obsm


def test_use_and_out(cells):
    scores, loadings = topsvd.scanpy.pca(cells, 3, use="layers.dense", out=True)
    assert not cells.obsm
    topsvd.scanpy.pca(cells, 3, layer="dense", out={"embedding": "obsm.a", "loadings": "varm.b"})
    assert_allclose(cells.obsm["a"], scores)
    assert_allclose(cells.varm["b"], loadings)
