"""The other kinds of problem, and the stand-ins, each beside what it replaces."""

from functools import partial

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
import scipy.sparse.linalg as sla
from scipy.sparse.csgraph import laplacian
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import kneighbors_graph

import datasets
import topsvd
from workloads import counts, generated

pytestmark = [pytest.mark.full, pytest.mark.benchmark(group="backends")]


@pytest.mark.parametrize(("rows", "order"), [(400, "C"), (8_000, "C"), (8_000, "F")])
def test_complex(duel, rows, order):
    Z = np.asarray(generated(rows, rows // 2, "f4").view("c8"), order=order)
    rivals = {"`svds`": partial(sla.svds, Z, 20, tol=1e-2, random_state=0)}  # It squares `tol`.
    about = f"`svd`, {rows:,} x {rows // 4:,} complex64 in {order} order, k=20"
    assert duel(about, partial(topsvd.svd, Z, 20), rivals).converged


def kernel():
    return "a 5,000 x 5,000 kernel matrix", rbf_kernel(generated(5_000, 10, "f8", 0.2))


def graph():
    links = kneighbors_graph(np.random.default_rng(0).random((30_000, 3)), 10)
    links = sp.csr_array(links.maximum(links.T))
    roots = sp.diags_array(links.sum(axis=1) ** -0.5)
    return "a graph of 30,000 nodes", sp.csr_array(roots @ links @ roots)


@pytest.mark.parametrize("make", [kernel, graph])
def test_symmetric(duel, make):
    about, A = make()
    rivals = {"`eigsh`": partial(sla.eigsh, A, 20, which="LA", tol=1e-6)}
    assert duel(f"`eigh`, {about}, k=20", partial(topsvd.eigh, A, 20), rivals).converged


@pytest.mark.parametrize("size", [200, 1_500])
def test_many_smallest_values(duel, size):
    A, k = np.cov(generated(3 * size, size, "f8").T), size // 5
    rivals = {"`scipy.linalg.eigh`": partial(scipy.linalg.eigh, A, subset_by_index=(0, k - 1))}
    about = f"`eigh`, the {k} smallest of a {size:,} x {size:,} covariance matrix"
    assert duel(about, partial(topsvd.eigh, A, k, which="smallest"), rivals).converged


@pytest.mark.parametrize("side", [40, 250])
def test_shift(duel, side):
    path = sp.diags_array([np.ones(side - 1)] * 2, offsets=[1, -1])
    L = sp.csr_array(laplacian(sp.kronsum(path, path)))
    rivals = {"`eigsh`": partial(sla.eigsh, L, 10, sigma=-1e-3, tol=1e-6)}
    about = f"`eigh(sigma=)`, a Laplacian of {side**2:,} nodes, k=10"
    assert duel(about, partial(topsvd.eigh, L, 10, sigma=-1e-3), rivals).converged


@pytest.mark.parametrize("shape", [(3, 3), (16, 16), (64, 32)])
def test_stack(duel, shape):
    X = np.random.default_rng(0).normal(size=(10_000, *shape))
    rivals = {"`numpy.linalg.svd`": partial(np.linalg.svd, X, full_matrices=False)}
    k = min(4, *shape)
    about = f"`svd`, 10,000 matrices of {shape[0]} x {shape[1]}, k={k}"
    assert duel(about, partial(topsvd.svd, X, k), rivals).converged.all()


@pytest.mark.parametrize("steps", [None, 2])
@pytest.mark.parametrize("rank", [16, 128])
def test_layer(benchmark, duel, rank, steps):
    import torch

    layer = torch.from_numpy(datasets.gpt2(["h.5.mlp.c_fc.weight"]))
    exact = torch.linalg.svdvals(layer.double())[:rank]
    ours = partial(topsvd.compat.svd_lowrank, layer, rank, niter=steps)
    theirs = partial(torch.svd_lowrank, layer, rank)
    about = f"`compat.svd_lowrank(q={rank}, niter={steps})`, a GPT-2 layer of 768 x 3,072"
    duel(about, ours, {"`torch.svd_lowrank`": theirs})
    mine, rivals = (float((call()[1] / exact - 1).abs().max()) for call in (ours, theirs))
    benchmark.extra_info["note"] = f"our values err by up to {mine:.0e}, and its by {rivals:.0e}"
    assert mine < (1e-4 if steps is None else rivals)


def test_scanpy(duel):
    import anndata
    import scanpy

    data = anndata.AnnData(sp.csr_matrix(counts(50_000, 20_000)))
    data.var["highly_variable"] = np.arange(20_000) % 10 == 0
    rivals = {"`scanpy.pp.pca`": partial(scanpy.pp.pca, data, key_added="theirs")}
    about = "`scanpy.pca`, 50,000 cells, 2,000 of 20,000 genes, k=50"
    duel(about, partial(topsvd.scanpy.pca, data), rivals)
    assert np.allclose(*(data.uns[key]["variance"] for key in ("pca", "theirs")), rtol=1e-3)
