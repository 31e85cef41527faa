"""Vectors and fields whose entries have labels."""

import numpy as np
import pandas as pd
import polars
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import topsvd
from topsvd import PCA


@pytest.fixture
def frame(table):
    return pd.DataFrame(table).add_prefix("c")


@pytest.fixture
def field(rng):
    grid = {"time": range(50), "lat": np.linspace(-90, 90, 8), "lon": [0, 120, 240]}
    return xr.DataArray(rng.normal(size=(50, 8, 3)) * rng.uniform(1, 5, (8, 3)), grid)


def cells(field):
    return field.stack(cell=["lat", "lon"])


@pytest.mark.parametrize("name", ["center", "scale"])
@pytest.mark.parametrize("library", [pd.DataFrame, polars.from_pandas])
def test_a_series_is_matched_by_label(frame, name, library):
    vector = frame.std()
    right = topsvd.svd(frame, 3, **{name: vector.to_numpy()}).s
    for given in (vector[::-1], vector[::-1].to_xarray(), vector.reset_index(drop=True)):
        assert_allclose(topsvd.svd(library(frame), 3, **{name: given}).s, right)
    for wrong in (vector.rename({"c3": "other"}), vector[1:], vector.rename({"c3": "c4"})):
        with pytest.raises(ValueError, match=f"labels of {name}.*lacks..'c"):
            PCA(3, **{name: wrong}).fit(library(frame))


def test_a_field_of_divisors_is_matched_by_its_coordinates(field):
    divisors = field.std("time")
    right = PCA(2, scale=cells(divisors).to_numpy()).fit(cells(field)).singular_values_
    single = divisors.assign_coords(lat=divisors.lat.astype("f4"))
    for given in (cells(divisors[::-1]), divisors.stack(cell=["lon", "lat"]), cells(single)):
        assert_allclose(PCA(2, scale=given).fit(cells(field)).singular_values_, right)


@pytest.mark.parametrize("kind", [PCA, topsvd.TruncatedSVD, topsvd.IncrementalPCA])
@pytest.mark.parametrize("lazy", [False, True])
def test_coordinates_are_remembered_and_saved(field, tmp_path, kind, lazy):
    kind(2).fit(cells(field.chunk(time=20) if lazy else field)).save(tmp_path / "model")
    model = topsvd.load(tmp_path / "model")
    single = field.assign_coords(lat=field.lat.astype("f4"), lon=field.lon * 1.0)
    assert_allclose(model.transform(cells(single)), model.transform(cells(field).to_numpy()))
    for other in (cells(field[:, ::-1]), field.stack(cell=["lon", "lat"])):
        with pytest.raises(ValueError, match="coordinates"):
            model.transform(other)
