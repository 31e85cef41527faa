"""Columns of vectors, in memory and in Parquet files, and iterators of batches."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import topsvd
from contract import METHODS, assert_contract
from topsvd._inputs import open_matrix, parquet

CONTAINERS = {
    "arrow": pa.array,
    "large lists": lambda rows: pa.array(rows, pa.large_list(pa.float64())),
    "sliced": lambda rows: pa.array([[9.0], *rows])[1:],
    "chunks": lambda rows: pa.chunked_array([pa.array(rows)[:2], pa.array(rows)[2:]]),
    "table": lambda rows: pa.table({"v": rows}),
    "polars": lambda rows: pl.Series(pa.array(rows)),
    "polars frame": lambda rows: pl.from_arrow(pa.table({"v": rows})),
    "series": lambda rows: pd.Series(rows, index=np.arange(len(rows))[::-1]),
    "objects": lambda rows: pd.Series(rows).to_numpy(),
    "frame": lambda rows: pd.DataFrame({"v": rows}),
    "arrow series": lambda rows: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(rows))),
    "arrow frame": lambda rows: pa.table({"v": rows}).to_pandas(types_mapper=pd.ArrowDtype),
}
FIXED = {
    "fixed": lambda rows: pa.array(rows, pa.list_(pa.float64(), 40)),
    "polars array": lambda rows: pl.Series(pa.array(rows)).list.to_array(40),
}


@pytest.mark.parametrize("name", CONTAINERS | FIXED)
def test_null_vectors_and_entries_are_missing(table, name):
    rows = table.tolist()
    rows[0], rows[7], rows[9][3] = None, None, None
    table[[0, 7]] = table[9, 3] = np.nan
    column = (CONTAINERS | FIXED)[name](rows)
    model = topsvd.PCA(3, missing="mean").fit(column)
    assert_array_equal(model.transform(column), model.fit(table).transform(table))
    with pytest.raises(ValueError, match="row 0, column 0"):
        topsvd.svd(column, 2)


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("row", [0, 3])
def test_a_ragged_row_is_named(name, row):
    rows = [[1.0, 2.0]] * 5
    rows[row] = [1.0, 2.0, 3.0]
    with pytest.raises(ValueError, match=f"3 entries at row {row}, where others have 2"):
        topsvd.svd(CONTAINERS[name](rows), 1)


@pytest.mark.parametrize("name", ["arrow", "polars frame", "series"])
@pytest.mark.parametrize("rows", [[["1", "2"], ["3", "4"]], [[[1.0]], [[2.0]]]])
def test_other_entries_are_refused(name, rows):
    with pytest.raises(ValueError, match="not real numbers"):
        topsvd.svd(CONTAINERS[name](rows), 1)


@pytest.mark.parametrize("dtype", ["f2", "f4", "i1"])
def test_contiguous_vectors_are_read_in_place(table, dtype):
    X = table.astype(dtype)
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(X.reshape(300, 5, 8))
    fixed = pa.FixedSizeListArray.from_arrays(X.ravel(), 40)
    lists = pa.ListArray.from_arrays(np.arange(301) * 40, X.ravel())
    for column in (tensors, fixed, pa.table({"v": lists})):
        assert_array_equal(open_matrix(column).block, X, strict=True)
        assert np.shares_memory(open_matrix(column).block, X)


@pytest.mark.parametrize("frame", [pd.DataFrame, pa.table, pl.DataFrame])
def test_vectors_beside_numbers(table, frame):
    data = frame({"a": table[:, 0], "v": table[:, 1:39].tolist(), "z": table[:, 39]})
    model = topsvd.PCA(3).fit(data)
    assert list(model.feature_names_in_[[0, 1, 38, 39]]) == ["a", "v[0]", "v[37]", "z"]
    assert_allclose(model.components_, topsvd.PCA(3).fit(table).components_, atol=1e-9)


def write_parts(folder, columns, count=12):
    table = pa.table(columns)
    for i, rows in enumerate(np.array_split(np.arange(len(table)), count)):
        pq.write_table(table.take(rows), folder / f"part.{i}.parquet", row_group_size=11)
    (folder / "_SUCCESS").touch()
    return folder


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("wide", [False, True])
def test_parquet_keeps_the_contract(table, tmp_path, monkeypatch, method, wide):
    monkeypatch.setattr(parquet, "BLOCK_BYTES", 4000)
    X = (table.T if wide else table).astype("f4")
    opened = topsvd.open_parquet(write_parts(tmp_path, {"v": list(X)}, 3))
    assert_contract(X, topsvd.svd(opened, 3, center=True, method=method), center=True)


def test_a_folder_is_fitted_in_one_pass_and_transformed_in_order(table, tmp_path):
    write_parts(tmp_path, {"title": ["a"] * 300, "v": list(table)})
    opened = pickle.loads(pickle.dumps(topsvd.open_parquet(tmp_path, "v")))
    model = topsvd.PCA(3).fit(opened)
    assert model.n_iter_ == 1
    assert_allclose(model.transform(opened), topsvd.PCA(3).fit_transform(table), atol=1e-8)
    assert_allclose(topsvd.IncrementalPCA(3).fit(opened).components_, model.components_, atol=1e-8)
    how = {"center": True, "covariates": table[:, :2] ** 2}
    assert_contract(table, topsvd.svd(opened, 3, **how), **how)


def test_columns_of_mixed_types_with_an_index_and_gaps(table, tmp_path):
    frame = pd.DataFrame(table[:, :3].astype("f4"), [f"r{i}" for i in range(300)], list("abc"))
    frame["count"] = pd.array([None, *range(299)], "Int64")
    frame["flag"] = table[:, 4] > 0
    frame.loc["r5", "b"] = np.float32(-99.9)
    frame.to_parquet(tmp_path / "x.parquet")
    model = topsvd.PCA(2, missing="mean", missing_values=-99.9)
    expected = model.fit_transform(frame)
    assert_allclose(model.fit_transform(topsvd.open_parquet(tmp_path)), expected, atol=1e-7)
    assert list(model.feature_names_in_) == list(frame.columns)


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ({"v": [[1.0, 2.0], [3.0]]}, r"column 'v' of .*b.parquet .* 1 entries at row 1"),
        ({"v": [[1.0, 2.0, 3.0]]}, r"column 'v' of .*b.parquet .* 3 entries at row 0"),
        ({"v": [[1.0, 2.0], None]}, r"column 'v', row 1 of .*b.parquet"),
        ({"v": ["text"]}, r"column 'v' of .*b.parquet has type string"),
        ({"v": [[1, 2]]}, r"column 'v' holds vectors of int64 in .*b.parquet"),
        ({"w": [[1.0, 2.0]]}, r"b.parquet has a column 'w'"),
        (None, r"b.parquet is truncated"),
    ],
)
def test_a_bad_file_is_named(tmp_path, last, message):
    pq.write_table(pa.table({"v": [[1.0, 2.0], [3.0, 5.0]]}), tmp_path / "a.parquet")
    if last is None:
        (tmp_path / "b.parquet").write_bytes((tmp_path / "a.parquet").read_bytes()[:-20])
    else:
        pq.write_table(pa.table(last), tmp_path / "b.parquet")
    with pytest.raises(ValueError, match=message):
        topsvd.PCA(1).fit(topsvd.open_parquet(tmp_path))


def test_a_file_that_changes_is_refused(table, tmp_path):
    opened = topsvd.open_parquet(write_parts(tmp_path, {"v": list(table)}, 1))
    write_parts(tmp_path, {"v": list(table[:9])}, 1)
    with pytest.raises(ValueError, match="changed since it was opened"):
        topsvd.svd(opened, 2)


def test_the_command_reads_parquet(table, tmp_path):
    (tmp_path / "data").mkdir()
    write_parts(tmp_path / "data", {"title": ["a"] * 300, "v": list(table)}, 2)
    words = ["data", "--column", "v", "-k", "2", "--out", "out"]
    subprocess.run([sys.executable, "-m", "topsvd", *words], cwd=tmp_path, check=True)
    expected = topsvd.PCA(2).fit_transform(table)
    assert_allclose(np.load(tmp_path / "out/scores.npy"), expected, atol=1e-8)


def test_an_iterator_of_batches(table):
    expected = topsvd.PCA(3).fit(table).components_
    reader = pa.table({"v": list(table)}).to_reader(max_chunksize=70)
    for batches in (iter([table[:1], table[:0], table[1:]]), reader):
        model = topsvd.IncrementalPCA(3).fit(batches)
        assert_allclose(model.components_, expected, atol=1e-8)
    with pytest.raises(ValueError, match=r"batch 1.*39 features"):
        model.fit(iter([2 * table, table[:, 1:]]))
    with pytest.raises(ValueError, match="no rows"):
        model.fit(iter([]))
    assert (model.n_samples_seen_, model.transform(table).shape) == (300, (300, 3))
    assert_allclose(model.components_, expected, atol=1e-8)
    batches = iter([table])
    for refuse in (topsvd.PCA(3).fit, model.fit_transform):
        with pytest.raises(ValueError, match="only once"):
            refuse(batches)
    assert next(batches) is table
