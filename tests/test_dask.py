"""Dask arrays, on threads and on a cluster of two processes."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import topsvd
from contract import assert_contract


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as started:
        yield started


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2)
        yield connected


@pytest.mark.parametrize("chunks", [-1, (7, -1), (-1, 9), ((1, 0, 250, 49), (39, 1))])
def test_any_chunking(table, chunks):
    result = topsvd.svd(da.from_array(table, chunks=chunks), 4, center=True)
    assert isinstance(result.U, da.Array)
    assert_contract(table, result, center=True)


def test_transform_is_lazy(table):
    reads = []

    def counted(block):
        reads.append(len(block))
        return block

    model = topsvd.PCA(3).fit(table)
    scores = model.transform(da.from_array(table, (100, -1)).map_blocks(counted, meta=table[:0]))
    assert reads == []
    assert_allclose(scores.compute(), model.transform(table), atol=1e-12)


def test_unknown_chunk_sizes_are_refused(table):
    X = da.from_array(table)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        topsvd.svd(X[X[:, 0] > 0], 2)


def test_a_non_finite_value_is_placed_in_the_whole_matrix(table):
    table[251, 33] = np.nan
    with pytest.raises(ValueError, match="row 251, column 33"):
        topsvd.svd(da.from_array(table, chunks=(60, 15)), 2)


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("method", ["auto", "krylov", "full"])
def test_on_a_cluster(table, method):
    result = topsvd.svd(da.from_array(table, (60, -1)).persist(), 4, center=True, method=method)
    assert_contract(table, result, center=True)


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("kind", [sp.csr_matrix, sp.csc_array, sp.coo_matrix])
def test_sparse_blocks_that_a_cluster_must_rechunk(table, kind):
    X = da.from_array(table, (50, 5)).map_blocks(kind, meta=kind((1, 1)))
    assert_allclose(topsvd.svd(X, 3, compute_u=False).s, np.linalg.svd(table).S[:3])


def test_a_worker_stopped_in_mid_fit(table, cluster, client):
    X = da.from_array(table, (30, -1)).map_blocks(np.copy).persist()
    before = set(client.nthreads())

    def stop_a_worker(record):
        if record.passes == 2:
            cluster.sync(next(iter(cluster.workers.values())).kill)

    result = topsvd.svd(X, 4, method="randomized", progress=stop_a_worker)
    assert before - set(client.nthreads())
    assert result.passes > 3
    assert_contract(table, result)


def test_some_columns_of_a_frame_from_parquet(table, tmp_path):
    dd.from_pandas(pd.DataFrame(table).add_prefix("c"), 9).to_parquet(tmp_path)
    model = topsvd.PCA(2).fit(dd.read_parquet(tmp_path)[["c1", "c5", "c7"]])
    assert_allclose(model.components_, topsvd.PCA(2).fit(table[:, [1, 5, 7]]).components_)


def test_many_small_blocks_do_not_each_form_a_large_gram_matrix(rng, plans):
    X = rng.standard_normal((3200, 3000), "f4") / np.arange(1, 3001, dtype="f4")
    assert topsvd.PCA(5).fit(da.from_array(X, (200, -1))).converged_
    assert "gram" not in [plan["step"] for plan in plans()]


def test_a_worker_with_another_version_refuses(table, monkeypatch):
    lazy = topsvd.PCA(2).fit(table).transform(da.from_array(table, (100, -1)))
    monkeypatch.setattr("topsvd._inputs.dask.__version__", "9.9")
    with pytest.raises(ValueError, match=r"worker has topsvd 9\.9"):
        lazy.compute(scheduler="synchronous")
