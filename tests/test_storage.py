"""Model files and pickles."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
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
