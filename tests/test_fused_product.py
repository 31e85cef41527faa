"""The first product of `krylov` is taken in the statistics' pass, before the means are known."""

from functools import partial

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import topsvd
from contract import SPECTRA, assert_contract, planted, standardize
from stress import Stored

STORES = {
    "C": np.asarray,
    "F": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "file": Stored,
    "Dask": lambda X: da.from_array(X, chunks=400),
    "sparse Dask": lambda X: da.from_array(X, chunks=400).map_blocks(sp.csr_matrix),
}
SHAPES = [(1500, 150), (150, 1500)]


def off_centre(rng, shape, dtype="f8", spreads=1.0):
    X = planted(*shape, SPECTRA["slow"](100))
    return (X + spreads * X.std() * rng.normal(size=shape[1])).astype(dtype)


def passes_saved(X, store=np.asarray, start=None, **options):
    """A cap on the passes keeps the first product apart from the statistics."""
    solve = partial(topsvd.svd, store(X), 3, method="krylov", start=start, **options)
    fused, apart = solve(), solve(max_passes=1000)
    assert_contract(X, fused, **options)
    assert_allclose(fused.s, apart.s, rtol=1e-4)
    return apart.passes - fused.passes


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_pass_is_saved(rng, shape, store, center):
    X = off_centre(rng, shape, spreads=0.5)
    assert passes_saved(X, STORES[store], center=center, tol=1e-12) == 1


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("store", ["C", "file"])
def test_a_start_saves_it_too(rng, store, center):
    X = off_centre(rng, SHAPES[0], spreads=0.5)
    start = topsvd.svd(X[100:], 3, center=center).Vt
    assert passes_saved(X, STORES[store], start, center=center, tol=1e-12) == 1


@pytest.mark.parametrize("dtype", ["f4", "i2"])
@pytest.mark.parametrize("shape", SHAPES)
def test_with_weights_and_constant_columns(rng, shape, dtype):
    X = (2e4 * off_centre(rng, shape)).astype(dtype)
    X[:, :3] = [0, 1, 7]
    weights = rng.uniform(0.5, 2, len(X)) * (np.arange(len(X)) % 7 > 0)
    fused, apart = (
        topsvd.PCA(3, svd_solver="krylov", max_passes=cap).fit(X, sample_weight=weights)
        for cap in (None, 1000)
    )
    assert apart.n_iter_ - fused.n_iter_ == 1
    _, s, Vt = np.linalg.svd(standardize(X, True, weights=weights), full_matrices=False)
    assert_allclose(fused.singular_values_, s[:3], rtol=1e-6)
    assert_allclose(np.abs(fused.components_ @ Vt[:3].T), np.eye(3), atol=1e-4)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(2500, 1100), (700, 5000)])
@pytest.mark.parametrize("k", [3, 45])
def test_moments_of_many_stretches(rng, shape, order, dtype, k):
    X = np.asarray(off_centre(rng, shape, dtype), order=order)
    model = topsvd.PCA(k, svd_solver="krylov", n_threads=2).fit(X)
    wide = X.astype("f8")
    assert_allclose(model.mean_, wide.mean(axis=0), rtol=np.finfo(dtype).eps, atol=1e-16)
    total = model.explained_variance_[0] / model.explained_variance_ratio_[0]
    assert_allclose(total, wide.var(axis=0, ddof=1).sum(), rtol=50 * np.finfo(dtype).eps)


def huge_constant(X):
    X[:, 0] = 1e9


def far_off_centre(X):
    X += 10


def tiny(X):
    X *= 1e-150


@pytest.mark.parametrize("spoil", [huge_constant, far_off_centre, tiny])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_product_that_lost_its_digits_is_taken_again(rng, shape, spoil):
    spoil(X := off_centre(rng, shape))
    assert passes_saved(X, center=True, tol=1e-12) == 0


def test_and_one_that_had_no_provisional_mean_to_subtract(rng):
    X = off_centre(rng, SHAPES[0], spreads=3)
    assert passes_saved(X, STORES["sparse Dask"], center=True, tol=1e-12) == 0


def test_a_sample_foresees_a_large_mean(rng, plans):
    X = off_centre(rng, (4000, 2500), "f4", spreads=100)
    result = topsvd.svd(X, 3, center=True)
    (plan,) = plans()
    assert (plan["step"], plan["with_statistics"], plan["centres_first"]) == ("lanczos", "1", "1")
    assert_allclose(result.s, SPECTRA["slow"](3), rtol=1e-3)
