"""Gaps and genotypes."""

import shutil
import subprocess
from functools import partial

import numpy as np
import pytest

import topsvd
from plink import populations, write_bed
from workloads import describe, generated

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
def test_genotypes(benchmark, duel, tmp_path):
    bed = write_bed(tmp_path / "x.bed", populations(5_000, 100_000))
    command = ["plink2", "--bfile", "x", "--pca", "10", "meanimpute", "--out", "x"]
    rival = partial(subprocess.run, command, cwd=tmp_path, check=True, capture_output=True)

    def ours():
        return topsvd.svd(topsvd.open_bed(bed), 10, center=True, scale="binomial", missing="mean")

    result = duel("`open_bed`, 5,000 x 100,000, 2% gaps, k=10", ours, {"`plink2 --pca`": rival})
    benchmark.extra_info["note"] = f"{bed.stat().st_size / 1e6:.0f} MB of that is the mapped file"
    assert np.allclose(result.s**2 / 100_000, np.loadtxt(tmp_path / "x.eigenval"), rtol=1e-4)
