"""Arrays on disk."""

import h5py
import netCDF4
import numpy as np
import pytest
import scipy.sparse as sp
import zarr
from numpy.testing import assert_allclose

import topsvd
from contract import METHODS, assert_contract
from stress import Stored


class Watched(Stored):
    def __init__(self, array, chunks=None, broken_from=None):
        super().__init__(array)
        self.chunks, self.broken_from, self.reads = chunks, broken_from, []

    def __getitem__(self, rows):
        if self.broken_from is not None and rows.start >= self.broken_from:
            raise OSError("the disk is gone")
        self.reads.append((rows.start, rows.stop))
        return super().__getitem__(rows)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("topsvd._inputs.files.BLOCK_BYTES", 64 * 40 * 8)


@pytest.fixture(params=["memmap", "hdf5", "zarr"])
def write(request, tmp_path):
    def memmap(X):
        np.save(tmp_path / "x.npy", X)
        return np.load(tmp_path / "x.npy", mmap_mode="r")

    def as_zarr(X):
        stored = zarr.open(tmp_path / "z", mode="w", shape=X.shape, chunks=(25, 16), dtype=X.dtype)
        stored[:] = X
        return stored

    with h5py.File(tmp_path / "x.h5", "w") as file:
        yield {
            "memmap": memmap,
            "hdf5": lambda X: file.create_dataset("x", data=X, chunks=(25, 16), compression="gzip"),
            "zarr": as_zarr,
        }[request.param]


@pytest.mark.parametrize("method", [method for method in METHODS if method != "power"])
@pytest.mark.parametrize(("wide", "dtype"), [(False, "f4"), (True, "f8")])
def test_contract(table, write, wide, dtype, method):
    X = (table.T if wide else table).astype(dtype)
    assert_contract(X, topsvd.svd(write(X), 4, method=method, center=True, scale=True), True, True)


def test_transform_and_incremental_fit_stream(table, write):
    stored, model = write(table), topsvd.PCA(3).fit(table)
    assert_allclose(model.transform(stored), model.transform(table), atol=1e-12)
    assert_allclose(topsvd.IncrementalPCA(3).fit(stored).components_, model.components_, atol=1e-8)


def test_tall_data_is_read_once_in_whole_chunks(table):
    stored = Watched(table + 1e6, chunks=(25, 40))
    assert topsvd.PCA(5, scale=True).fit(stored).n_iter_ == 1
    assert stored.reads == [(first, first + 50) for first in range(0, 300, 50)]


def test_a_read_error_reaches_the_caller(table):
    with pytest.raises(OSError, match="the disk is gone"):
        topsvd.svd(Watched(table, broken_from=200), 2)


def test_a_non_finite_value_is_placed_in_the_whole_matrix(table, write):
    model = topsvd.PCA(2).fit(table)
    table[251, 33] = np.inf
    stored = write(table)
    for call in (model.transform, topsvd.PCA(2).fit, topsvd.IncrementalPCA(2).fit):
        with pytest.raises(ValueError, match="row 251, column 33"):
            call(stored)


def test_a_dataset_that_its_files_loop_still_locks(run_python, tmp_path):
    code = f"""
        import h5py, numpy, topsvd
        with h5py.File({str(tmp_path / "x.h5")!r}, "w") as file:
            file["x"] = numpy.eye(3)
            print(*(topsvd.svd(x, 1).s[0].round(9) for x in file.values()))
            file.visititems(lambda _, x: print(topsvd.PCA(1).fit_transform(x).shape))
    """
    assert run_python(code).splitlines() == ["1.0", "(3, 1)"]


def test_a_memmap_is_an_array_unless_it_is_large(table, tmp_path, monkeypatch):
    np.save(tmp_path / "x.npy", table)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    assert np.array_equal(topsvd.svd(mapped, 3).Vt, topsvd.svd(table, 3).Vt)
    monkeypatch.setattr("topsvd._native.core.memory_limit", lambda: table.nbytes)
    assert topsvd.PCA(3).fit(mapped).n_iter_ == 1


def test_a_wide_sparse_file_is_read_along_its_rows(rng):
    X = sp.random_array((60, 900), density=0.2, format="csr", random_state=rng)
    stored = Watched(X)
    stored.format = "csr"
    assert_contract(X, topsvd.svd(stored, 3, center=True, method="krylov"), center=True)
    assert {first for first, _ in stored.reads} >= {0, 2}


class Recorded:
    def __init__(self, stored):
        self.stored, self.shape, self.dtype, self.starts = stored, stored.shape, stored.dtype, []

    def __getitem__(self, rows):
        self.starts.append(rows.start)
        return self.stored[rows]


def test_netcdf_is_read_by_whole_chunks(table, tmp_path, monkeypatch):
    class Variable(Recorded):
        def chunking(self):
            return self.stored.chunking()

    monkeypatch.setattr("topsvd._inputs.files.BLOCK_BYTES", 100 * table[0].nbytes)
    with netCDF4.Dataset(tmp_path / "x.nc", "w") as file:
        file.createDimension("time", 300), file.createDimension("cell", 40)
        stored = file.createVariable("x", "f8", ("time", "cell"), chunksizes=(70, 40))
        stored[:] = table
        topsvd.PCA(2).fit(recorded := Variable(stored))
    assert set(recorded.starts) == set(range(0, 300, 70))


def test_a_file_without_regular_chunks(table):
    class Irregular(Recorded):
        @property
        def chunks(self):
            raise NotImplementedError

    assert_allclose(topsvd.svd(Irregular(table), 2).s, topsvd.svd(table, 2).s)
