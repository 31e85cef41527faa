"""Files, streams and Dask arrays."""

import subprocess
import sys

import dask
import dask.array as da
import h5py
import numpy as np
import pytest
import sklearn.decomposition

import topsvd
from contenders import Answer, ours
from datasets import fashion_mnist
from workloads import describe, generated, made

# A process of its own, so that its whole peak, imports included, can be shown.
FIT_A_FILE = """
import re, sys, time, h5py
from topsvd import PCA
X = h5py.File(sys.argv[1])["X"]
start = time.perf_counter()
model = PCA(20).fit(X)
seconds = time.perf_counter() - start
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(seconds, int(peak) * 1024e-6, model.n_iter_, int(model.converged_))
"""


@pytest.mark.benchmark(group="file")
@pytest.mark.parametrize("blocks", [2, pytest.param(20, marks=pytest.mark.full)])
def test_file(benchmark, tmp_path, blocks):
    block, path = made(generated, 110_000, 500, "f4"), tmp_path / "X.h5"
    with h5py.File(path, "w") as file:
        X = file.create_dataset("X", (blocks * len(block), 500), "f4", chunks=(2_000, 500))
        for i in range(blocks):
            X[i * len(block) : (i + 1) * len(block)] = block * np.float32(1 + i / 100)
        about = f"{describe(X)}, {X.nbytes / 1e9:.2f} GB"
    command = [sys.executable, "-c", FIT_A_FILE, path]
    printed = benchmark.pedantic(subprocess.check_output, (command,))
    path.unlink()
    seconds, megabytes, passes, converged = map(float, printed.split())
    benchmark.extra_info.update(row=about, seconds=seconds, megabytes=megabytes, passes=int(passes))
    assert converged


STREAMS = {"topsvd": topsvd.IncrementalPCA, "scikit-learn": sklearn.decomposition.IncrementalPCA}


@pytest.mark.benchmark(group="stream")
@pytest.mark.parametrize("who", ["topsvd", pytest.param("scikit-learn", marks=pytest.mark.full)])
def test_stream(race, who):
    def fit(X, k):
        model = STREAMS[who](k)
        for batch in np.split(X, len(X) // 2_000):
            model.partial_fit(batch)
        return Answer(model.singular_values_, model.components_)

    excess = race(fit, made(fashion_mnist, "f8"), 50, once=who != "topsvd", who=who)
    assert who != "topsvd" or excess < 1


@pytest.mark.full
@pytest.mark.benchmark(group="watched stream")
@pytest.mark.parametrize("who", STREAMS)
def test_stream_that_is_read_after_each_batch(race, who):
    def fit(X, k):
        model = STREAMS[who](k)
        for batch in np.split(X, len(X) // 20):
            components = model.partial_fit(batch).components_
        return Answer(model.singular_values_, components)

    excess = race(fit, made(generated, 3_000, 500), 10, who=who)
    assert who != "topsvd" or excess < 2


def dask_svd(solve, X, k):
    _, s, Vt = solve(X - X.mean(axis=0), k)
    return Answer(*dask.compute(s[:k], Vt[:k]))


ON_DASK = {
    "topsvd": ours,
    "dask.array.linalg.svd": lambda X, k: dask_svd(lambda A, _: da.linalg.svd(A), X, k),
    "svd_compressed, 4 power steps": lambda X, k: dask_svd(
        lambda A, k: da.linalg.svd_compressed(A, k, n_power_iter=4, seed=0), X, k
    ),
}


@pytest.mark.full
@pytest.mark.benchmark(group="dask")
@pytest.mark.parametrize("who", ON_DASK)
def test_dask(race, who):
    X = made(generated, 500_000, 500)
    chunked = da.from_array(X, chunks=(25_000, 500), name=False).persist()
    excess = race(lambda _, k: ON_DASK[who](chunked, k), X, 20, once=who != "topsvd", who=who)
    assert who != "topsvd" or excess < 2
