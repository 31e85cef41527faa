"""Gaps, genotypes, covariates and Parquet files."""

import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp

import topsvd
from plink import populations, write_bed
from workloads import counts, describe, generated

pytestmark = [pytest.mark.full, pytest.mark.benchmark(group="tables")]


def with_gaps(X, share):
    return np.where(np.random.default_rng(1).random(X.shape) < share, X.dtype.type(np.nan), X)


@pytest.mark.parametrize("shape", [(100_000, 500, "f4"), (12_000, 4_000, "f8")])
def test_mean_filling(duel, shape):
    X = generated(*shape)
    ours = partial(topsvd.PCA(20, missing="mean").fit, with_gaps(X, 0.02))
    rivals = {"topsvd, without gaps": partial(topsvd.PCA(20).fit, X)}
    assert duel(f'`missing="mean"`, {describe(X)}, 2% gaps, k=20', ours, rivals).converged_


def test_fitted_filling(benchmark, duel):
    from statsmodels.multivariate.pca import PCA

    rng = np.random.default_rng(0)
    signal = rng.normal(size=(5_000, 5)) * [5, 4, 3, 2, 1] @ rng.normal(size=(5, 500))
    X = with_gaps(signal + rng.normal(size=signal.shape), 0.1)
    fills = {}

    def ours():
        fills["ours"] = topsvd.svd(X, 5, center=True, missing="fit").reconstruct()

    def theirs():
        fills["theirs"] = PCA(
            X, 5, standardize=False, normalize=False, missing="fill-em"
        ).projection

    duel('`missing="fit"`, 5,000 x 500, 10% gaps, k=5', ours, {"statsmodels, `fill-em`": theirs})
    mine, rivals = (np.sqrt(np.mean((fill - signal)[np.isnan(X)] ** 2)) for fill in fills.values())
    benchmark.extra_info["note"] = f"the fill's RMS error is {mine:.4f}, to its {rivals:.4f}"
    assert mine <= rivals * 1.001


@pytest.mark.skipif(not shutil.which("plink2"), reason="needs Debian's plink2")
@pytest.mark.parametrize(
    ("spectrum", "drifts"), [("clear", (0.08, 0.02)), ("nearly tied", (0.008, 0.007))]
)
def test_genotypes(benchmark, duel, tmp_path, spectrum, drifts):
    bed = write_bed(tmp_path / "x.bed", populations(5_000, 100_000, drifts=drifts))
    command = ["plink2", "--bfile", "x", "--pca", "10", "meanimpute", "--out", "x"]
    rival = partial(subprocess.run, command, cwd=tmp_path, check=True, capture_output=True)

    def ours():
        return topsvd.svd(topsvd.open_bed(bed), 10, center=True, scale="binomial", missing="mean")

    about = f"`open_bed`, 5,000 x 100,000, {spectrum} components, 2% gaps, k=10"
    result = duel(about, ours, {"`plink2 --pca`": rival})
    benchmark.extra_info["note"] = f"{result.passes} passes over {bed.stat().st_size / 1e6:.0f} MB"
    assert np.allclose(result.s**2 / 100_000, np.loadtxt(tmp_path / "x.eigenval"), rtol=1e-4)


@pytest.mark.parametrize("shape", [(2_000, 100, "f8"), (50_000, 2_000, "f4")])
def test_covariates(duel, shape):
    from sklearn.decomposition import PCA

    X = generated(*shape)
    C = np.c_[np.ones(len(X)), X[:, :50].sum(axis=1), np.arange(len(X)) % 2].astype(X.dtype)

    def by_hand():
        Q = np.linalg.qr(C).Q
        return PCA(20).fit_transform(X - Q @ (Q.T @ X))

    ours = partial(topsvd.svd, X, 20, center=True, covariates=C)
    about = f"`covariates=`, {describe(X)}, k=20"
    assert duel(about, ours, {"NumPy, then scikit-learn": by_hand}).converged


@pytest.mark.filterwarnings("ignore")
def test_regress_out(benchmark, duel):
    import tracemalloc

    import scanpy

    data = scanpy.AnnData(sp.csr_matrix(counts(30_000, 2_000)))
    data.obs["depth"] = np.asarray(data.X.sum(axis=1)).ravel()

    def theirs():
        dense = scanpy.pp.regress_out(data, ["depth"], copy=True)
        scanpy.pp.scale(dense)
        scanpy.pp.pca(dense)
        return dense.uns["pca"]["variance"]

    ours = partial(topsvd.scanpy.pca, data, regress_out=["depth"], scale=True)
    about = "`scanpy.pca(regress_out=, scale=True)`, 30,000 x 2,000 sparse cells, k=50"
    duel(about, ours, {"`regress_out`, `scale` and `pca`": theirs})
    tracemalloc.start()
    variances = theirs()
    benchmark.extra_info["note"] = f"theirs takes {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB"
    tracemalloc.stop()
    assert np.allclose(data.uns["pca"]["variance"], variances, rtol=1e-3)


# A process of its own, so that its whole peak, imports included, can be shown.
FIT_PARQUET = """
import re, sys, topsvd
topsvd.PCA(50).fit(topsvd.open_parquet(sys.argv[1]))
print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024e-6)
"""


def test_parquet(benchmark, duel, tmp_path):
    block = generated(131_000, 768, "f4")
    for i in range(5):
        vectors = pa.FixedSizeListArray.from_arrays(block.ravel() * np.float32(1 + i / 100), 768)
        pq.write_table(pa.table({"embedding": vectors}), tmp_path / f"{i}.parquet")

    def ours():
        return topsvd.PCA(50).fit(topsvd.open_parquet(tmp_path))

    rivals = {"reading, then topsvd": lambda: topsvd.PCA(50).fit(pq.read_table(tmp_path))}
    model = duel("`open_parquet`, 2 GB of 768-entry vectors in 5 files, k=50", ours, rivals)
    peak = float(subprocess.check_output([sys.executable, "-c", FIT_PARQUET, tmp_path]))
    benchmark.extra_info["note"] = f"{model.n_iter_} pass, and {peak:.0f} MB for a whole process"
    assert model.converged_
