"""Gram matrices from 16-bit products keep the contract on the data that is hardest for them."""

from functools import partial

import numpy as np
import pytest
from scipy.linalg import hadamard

import topsvd
from contract import assert_contract

ROWS, COLUMNS = 16_384, 128
# On many threads these are too small to repay the sample that a plan needs before it quantizes.
svd = partial(topsvd.svd, n_threads=1)


def noise(rng):
    return rng.normal(size=(ROWS, COLUMNS))


def with_outliers(rng):
    X = noise(rng)
    X[rng.integers(ROWS, size=20), rng.integers(COLUMNS, size=20)] = 300
    return X


TABLES = {
    "noise": noise,
    "two values": lambda rng: np.where(noise(rng) + rng.normal(size=(ROWS, 1)) > 0, 0.7, 0.1),
    "repeated rows": lambda rng: np.tile(noise(rng)[:64], (ROWS // 64, 1)),
    "repeated columns": lambda rng: np.tile(noise(rng)[:, :16], 8),
    "equal values": lambda rng: 0.3 * np.tile(hadamard(256)[:, 1 : COLUMNS + 1], (ROWS // 256, 1)),
    "outliers": with_outliers,
    "heavy tails": lambda rng: rng.standard_t(2, size=(ROWS, COLUMNS)),
    "one loud stretch": lambda rng: noise(rng) * np.where(np.arange(ROWS) < 200, 6, 1)[:, None],
    "mostly zeros": lambda rng: noise(rng) * (rng.random((ROWS, COLUMNS)) < 0.01),
    "far off centre": lambda rng: noise(rng) + 1000,
    "mixed units": lambda rng: noise(rng) * np.geomspace(1, 1e-4, COLUMNS),
}


@pytest.fixture
def quantized(plans):
    """Whether the first plan since it was last called took 16-bit products."""
    svd(np.eye(ROWS, COLUMNS, dtype="u1"), 2, method="gram")
    if plans()[0]["panel"] == "floats":
        pytest.skip("this CPU multiplies floats as fast as integers")
    return lambda: plans()[0]["panel"] in ("quantized", "bytes")


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("scale", [False, True])
def test_residuals_stay_honest(rng, quantized, name, scale):
    X = TABLES[name](rng).astype("f4")
    for tol in None, 1e-2:  # At the second, nothing is mended.
        result = svd(X, 3, center=True, scale=scale, tol=tol, method="gram")
        assert quantized() or tol is None
        assert_contract(X, result, center=True, scale=scale, tol=tol)


def test_spikes_in_a_wide_table_do_not_overflow(rng, quantized):
    X = rng.normal(size=(8190, 410)).astype("f4")
    X[::64, 100:200:5] *= 40
    result = svd(X, 3, center=True, tol=1e-2, method="gram")
    assert quantized()
    assert_contract(X, result, center=True, tol=1e-2)


@pytest.mark.parametrize("layout", [np.asarray, np.transpose])
def test_one_product_brings_float64_to_its_tolerance(rng, quantized, layout):
    X = layout(rng.normal(size=(4000, 600)) * np.arange(1, 601) ** -0.3)
    result = svd(X, 4, center=True, method="gram")
    assert quantized()
    assert result.passes <= 4
    assert_contract(X, result, center=True)


@pytest.mark.parametrize("shape", [(30_000, 200), (15_000, 410)])
@pytest.mark.parametrize("dtype", ["f8", "i8", "u1", "i1"])
def test_whole_numbers_are_multiplied_exactly_in_one_pass(rng, quantized, dtype, shape):
    X = (rng.integers(256, size=shape) - 128 * (dtype == "i1")).astype(dtype)
    result = svd(X, 5, center=True, compute_u=False)
    assert quantized()
    assert result.passes == 1
    A = X - X.mean(axis=0)
    np.testing.assert_allclose(result.s**2, np.linalg.eigvalsh(A.T @ A)[:-6:-1], rtol=1e-12)


@pytest.mark.parametrize("change", [1e-9, 0.5, 1e7])
def test_a_stray_entry_among_whole_numbers_is_not_lost(rng, quantized, change):
    X = rng.integers(4, size=(20_000, 150)).astype("f8")
    X[1::1001] += change * rng.normal(size=X[1::1001].shape)  # Rows that a sample passes over.
    result = svd(X, 5, center=True, tol=1e-11, method="gram")
    assert quantized()
    assert_contract(X, result, center=True, tol=1e-11)


def test_blocks_that_repeat_are_not_rounded_alike(rng, quantized):
    da = pytest.importorskip("dask.array")
    X = np.tile(rng.normal(size=(256, 200)).astype("f4"), (400, 1))
    result = svd(da.from_array(X, chunks=(256, 200)), 3, tol=1e-2, method="gram")
    assert quantized()
    assert_contract(X, result, tol=1e-2)


@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_sizes_beyond_its_range_are_summed_in_double(rng, size):
    X = (noise(rng) * size).astype("f4")
    assert_contract(X, svd(X, 3, center=True, tol=1e-2, method="gram"), True, tol=1e-2)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize(("dtype", "low", "high"), [("i1", -128, 128), ("u1", 250, 256)])
@pytest.mark.parametrize("shape", [(130, 5_001), (5_001, 130)])
def test_bytes_are_summed_as_stored_in_any_layout(
    rng, plans, shape, dtype, low, high, center, order
):
    X = np.asarray(rng.integers(low, high, shape, dtype), order=order)
    X[:, 7] = X[0, 7]
    result = svd(X, 5, center=center, method="gram")
    assert_contract(X, result, center)
    assert np.allclose(svd(X, 5, center=center, method="gram", compute_u=False).s, result.s)
    assert plans()[0]["panel"] != "quantized"


@pytest.mark.parametrize("options", [{"center": np.arange(900.0)}, {"center": True, "scale": True}])
def test_wide_bytes_with_terms_that_cannot_wait(rng, options):
    X = rng.integers(3, size=(200, 900), dtype="i1")
    assert_contract(X, svd(X, 5, method="gram", **options), **options)
