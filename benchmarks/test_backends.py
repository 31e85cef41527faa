"""The other kinds of problem, and the stand-ins, each beside what it replaces."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as sla
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import kneighbors_graph

import topsvd
from workloads import counts, generated

pytestmark = [pytest.mark.full, pytest.mark.benchmark(group="backends")]


def test_complex(duel):
    Z = generated(8_000, 4_000, "f4").view("c8")
    rivals = {"`svds`": partial(sla.svds, Z, 20, tol=1e-2, random_state=0)}  # It squares `tol`.
    assert duel(
        "`svd`, 8,000 x 2,000 complex64, k=20", partial(topsvd.svd, Z, 20), rivals
    ).converged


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


@pytest.mark.parametrize("shape", [(16, 16), (64, 32)])
def test_stack(duel, shape):
    X = np.random.default_rng(0).normal(size=(10_000, *shape))
    rivals = {"`numpy.linalg.svd`": partial(np.linalg.svd, X, full_matrices=False)}
    about = f"`svd`, 10,000 matrices of {shape[0]} x {shape[1]}, k=4"
    assert duel(about, partial(topsvd.svd, X, 4), rivals).converged.all()


def test_scanpy(duel):
    import anndata
    import scanpy

    data = anndata.AnnData(sp.csr_matrix(counts(50_000, 20_000)))
    data.var["highly_variable"] = np.arange(20_000) % 10 == 0
    rivals = {"`scanpy.pp.pca`": partial(scanpy.pp.pca, data, key_added="theirs")}
    about = "`scanpy.pca`, 50,000 cells, 2,000 of 20,000 genes, k=50"
    duel(about, partial(topsvd.scanpy.pca, data), rivals)
    assert np.allclose(*(data.uns[key]["variance"] for key in ("pca", "theirs")), rtol=1e-3)
