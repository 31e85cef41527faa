"""Model files and pickles."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import topsvd

FIXTURES = Path(__file__).parent / "fixtures"
# What the fixtures were fitted on: the first 8 rows for the stream, all 12 for the rest.
FIXTURE_ROWS = np.arange(48.0).reshape(12, 4) ** 2 % 11


def through_a_file(model, folder):
    model.save(folder / "model")
    return topsvd.load(folder / "model")


def through_a_pickle(model, _folder):
    return pickle.loads(pickle.dumps(model))


@pytest.fixture
def saved(table, tmp_path):
    topsvd.PCA(3).fit(table).save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


@pytest.mark.parametrize("carry", [through_a_file, through_a_pickle])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "model",
    [topsvd.PCA(0.7, whiten=True, scale=True), topsvd.TruncatedSVD(3), topsvd.IncrementalPCA(3)],
    ids=repr,
)
def test_a_model_comes_back_whole(table, tmp_path, model, dtype, carry):
    frame = pd.DataFrame(table.astype(dtype)).add_prefix("größe ")
    loaded = carry(model.fit(frame), tmp_path)
    assert loaded.get_params() == model.get_params()
    assert vars(loaded).keys() == vars(model).keys()
    for name in [name for name in dir(model) if name.endswith("_") and name[0] != "_"]:
        assert_array_equal(getattr(loaded, name), getattr(model, name), name, strict=True)
    assert_array_equal(loaded.transform(frame), model.transform(frame))


@pytest.mark.parametrize("carry", [through_a_file, through_a_pickle])
def test_a_stream_resumes(table, tmp_path, carry):
    resumed = carry(topsvd.IncrementalPCA(3).partial_fit(table[:99]), tmp_path)
    expected = topsvd.PCA(3).fit(table).components_
    assert_allclose(resumed.partial_fit(table[99:]).components_, expected, atol=1e-8)


def test_callbacks_and_generators_are_stored_as_defaults(table, tmp_path, rng):
    model = topsvd.PCA(2, progress=lambda _: None, random_state=rng).fit(table)
    assert through_a_file(model, tmp_path).get_params() == topsvd.PCA(2).get_params()


def test_a_failed_write_leaves_the_old_file(table, saved, monkeypatch):
    def fail(file, **_):
        file.write(b"half")
        raise OSError("no space")

    before = saved.read_bytes()
    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(OSError, match="no space"):
        topsvd.PCA(2).fit(table).save(saved)
    assert list(saved.parent.iterdir()) == [saved]
    assert saved.read_bytes() == before


def test_an_unfitted_model_is_not_saved(tmp_path):
    with pytest.raises(NotFittedError):
        topsvd.PCA(2).save(tmp_path / "model")


def test_truncated_and_foreign_files(saved):
    whole = saved.read_bytes()
    np.savez(saved, weights=np.ones(3))
    for content in (saved.read_bytes(), b"", whole[:100], whole[:-30], pickle.dumps([1])):
        saved.write_bytes(content)
        with pytest.raises(ValueError, match="not a topsvd model file, or it is truncated"):
            topsvd.load(saved)


def test_a_newer_file(saved):
    np.savez(saved, header=json.dumps({"format": "topsvd", "version": 99}))
    with pytest.raises(ValueError, match=r"version 99.*upgrade"):
        topsvd.load(saved)


def open_fixture(path):
    return topsvd.load(path) if path.suffix == ".npz" else pickle.loads(path.read_bytes())


@pytest.mark.parametrize("suffix", ["npz", "pickle"])
def test_version_1_pca_opens(suffix):
    model = open_fixture(FIXTURES / f"pca-v1.{suffix}")
    frame = pd.DataFrame(FIXTURE_ROWS, columns=list("abcd"))
    fresh = topsvd.PCA(2, whiten=True, scale=True).fit(frame)
    assert model.get_params() == fresh.get_params()
    assert model.summary() == fresh.summary()
    for name in ("transform", "score_samples", "reconstruction_error"):
        assert_allclose(getattr(model, name)(frame), getattr(fresh, name)(frame), atol=1e-9)


@pytest.mark.parametrize("suffix", ["npz", "pickle"])
def test_version_1_stream_resumes(suffix):
    model = open_fixture(FIXTURES / f"stream-v1.{suffix}").partial_fit(FIXTURE_ROWS[8:])
    assert_allclose(model.components_, topsvd.PCA(2).fit(FIXTURE_ROWS).components_, atol=1e-9)


@pytest.mark.parametrize("suffix", ["npz", "pickle"])
def test_version_3_opens(suffix):
    cells = xarray.DataArray(np.where(FIXTURE_ROWS == 4, np.nan, FIXTURE_ROWS), dims=("t", "depth"))
    cells["depth"] = [0.0, 0.1, 10, 20]
    model = open_fixture(FIXTURES / f"pca-v3.{suffix}")
    fresh = topsvd.PCA(1, scale=[1, 2, np.inf, 4], missing="fit").fit(cells, sample_weight=2)
    assert_allclose(model.transform(cells), fresh.transform(cells), atol=1e-5)
    with pytest.raises(ValueError, match="coordinates"):
        model.transform(cells[:, ::-1])


@pytest.mark.parametrize("suffix", ["npz", "pickle"])
def test_version_2_opens(suffix):
    rows = np.where(FIXTURE_ROWS == 4, -9, FIXTURE_ROWS)
    given = {"center": False, "scale": np.arange(1.0, 5), "missing": "mean", "missing_values": -9}
    model, fresh = open_fixture(FIXTURES / f"pca-v2.{suffix}"), topsvd.PCA(2, **given).fit(rows)
    assert_allclose(model.transform(rows), fresh.transform(rows), atol=1e-9)
    assert_array_equal(model.scale, given["scale"])
    stream = open_fixture(FIXTURES / f"stream-v2.{suffix}").partial_fit(FIXTURE_ROWS[8:])
    assert_allclose(stream.components_, topsvd.PCA(2).fit(FIXTURE_ROWS).components_, atol=1e-9)


def test_no_flipped_bit_loads_other_numbers(tmp_path):
    model, path = topsvd.PCA(2).fit(FIXTURE_ROWS), tmp_path / "model"
    model.save(path)
    whole, refused = path.read_bytes(), 0
    for at in range(0, len(whole), 5):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        try:
            assert_array_equal(
                topsvd.load(path).transform(FIXTURE_ROWS), model.transform(FIXTURE_ROWS)
            )
        except ValueError:
            refused += 1
    assert refused > len(whole) / 10


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("components_", lambda x: x[:, 1:]),
        ("components_", lambda x: x * np.nan),
        ("components_", lambda x: x.astype(int)),
        ("_mean", lambda x: np.zeros(10**6)),
        ("singular_values_", lambda x: -x),
    ],
)
def test_fields_that_disagree_are_not_loaded(saved, name, change):
    with np.load(saved) as archive:
        arrays = dict(archive)
    np.savez(saved, **arrays | {name: change(arrays[name])})
    with pytest.raises(ValueError, match=name):
        topsvd.load(saved)


def test_what_would_not_load_is_not_saved(table, tmp_path):
    model = topsvd.PCA(3).fit(table)
    model.components_[0, 0] = np.nan
    with pytest.raises(ValueError, match="components_"):
        model.save(tmp_path / "model")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("rows", [20, 300])
def test_a_saved_stream_holds_none_of_its_rows(table, tmp_path, rows):
    model = topsvd.IncrementalPCA(3).partial_fit(table[:rows])
    model.save(tmp_path / "model")
    for content in (pickle.dumps(model), (tmp_path / "model").read_bytes()):
        assert len(content) < 8 * 40 * min(rows, 40) + 20_000
        for row in (table[0], table[5], table[5] - table[0] - (table[:rows] - table[0]).mean(0)):
            assert row[:2].tobytes() not in content
