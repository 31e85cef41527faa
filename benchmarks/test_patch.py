"""Other libraries' whole calls under `topsvd.patch()`, beside the same calls without it."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as sla
from sklearn import decomposition, manifold
from sklearn.utils import extmath

import topsvd
from workloads import counts, generated

pytestmark = [pytest.mark.full, pytest.mark.benchmark(group="patch")]


@pytest.fixture
def patched_duel(benchmark, measure, seconds):
    """Patching walks every module, so it stays outside the times."""

    def run(row, call):
        with topsvd.patch():
            measure(call, once=True, row=row)
        ours, theirs = [], []
        while len(ours) < 3 and sum(theirs) < 8:
            theirs.append(seconds(call))
            with topsvd.patch():
                ours.append(seconds(call))
        benchmark.extra_info.update(seconds=min(ours), rival="unpatched", rival_seconds=min(theirs))

    return run


@pytest.mark.parametrize(
    ("model", "rows", "columns"),
    [
        (decomposition.PCA(2), 150, 4),
        (decomposition.PCA(10), 300, 100),
        (decomposition.PCA(0.9), 3_000, 1_000),
        (decomposition.PCA(30), 10_000, 2_000),
        (decomposition.TruncatedSVD(5), 200, 60),
        (decomposition.TruncatedSVD(30), 10_000, 2_000),
        (decomposition.KernelPCA(10, kernel="rbf"), 200, 10),
        (decomposition.KernelPCA(40, kernel="rbf"), 3_500, 20),
        (decomposition.FactorAnalysis(3), 300, 20),
        (decomposition.FactorAnalysis(20), 5_000, 600),
        (manifold.Isomap(n_neighbors=10), 1_500, 10),
    ],
    ids=str,
)
def test_estimator(patched_duel, model, rows, columns):
    X = generated(rows, columns, "f8")
    patched_duel(f"`{model}`, {rows:,} x {columns:,}", partial(model.fit_transform, X))


def test_factor_analysis_of_clear_factors(patched_duel):
    """Among weak factors, the unpatched fit's noise stops it early, so it does less work."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8_000, 20)) @ rng.normal(size=(20, 1_000))
    X += rng.normal(size=X.shape) * rng.uniform(0.5, 3, 1_000)
    call = partial(decomposition.FactorAnalysis(20).fit, X)
    patched_duel("`FactorAnalysis(20)`, 8,000 x 1,000 with 20 clear factors", call)


@pytest.mark.parametrize("rows", [100, 4_000])
def test_functions(patched_duel, rows):
    X = generated(rows, rows // 2, "f8")
    patched_duel(
        f"`svds` and `randomized_svd`, {rows:,} x {rows // 2:,}, k=10",
        lambda: (sla.svds(X, 10), extmath.randomized_svd(X, 10)),
    )


@pytest.mark.parametrize("cells", [700, 30_000])
def test_scanpy(patched_duel, cells):
    import scanpy

    data = scanpy.AnnData(sp.csr_matrix(counts(cells, 2_000)))
    patched_duel(f"`scanpy.pp.pca`, {cells:,} sparse cells", partial(scanpy.pp.pca, data))
