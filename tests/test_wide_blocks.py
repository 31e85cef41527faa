"""Blocks of more than four vectors have kernels and tiles of their own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import topsvd
from contract import SPECTRA, assert_contract, planted


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("entries", [(0.1, 0.1), (0.1, 0.7), (1.7, 1.9)])
def test_equal_terms_do_not_drift(rng, entries, order, dtype):
    X = np.asarray(np.tile(rng.choice(entries, (3, 2100)), (700, 1)), dtype, order)
    assert_contract(X, topsvd.svd(X, 2, method="randomized", tol=0, n_threads=1), tol=0)


def test_scores_from_the_centred_products_of_a_wide_block(plans):
    X = planted(9000, 1600, SPECTRA["slow"](90)) + np.linspace(0, 1e-3, 1600)
    result = topsvd.svd(X, 30, center=True, method="krylov", n_threads=128)  # For a wide block.
    (plan,) = plans()
    assert int(plan["width"]) > 8
    assert_allclose(result.U * result.s, (X - X.mean(axis=0)) @ result.Vt.T, atol=1e-8)


def test_very_long_lines_are_crossed(plans):
    X = planted(300, 30_011, SPECTRA["slow"](60)).astype("f4") + np.float32(1e-3)
    result = topsvd.svd(X, 20, center=True, method="krylov", n_threads=2)
    assert plans()[0]["side"] == "rows"
    assert_contract(X, result, center=True)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("count", [13, 30, 70])
def test_scores(rng, order, count):
    X = np.asarray(rng.normal(3, 1, (250, 1301)), order=order)
    model = topsvd.PCA(count).fit(X)
    assert_allclose(model.transform(X), (X - model.mean_) @ model.components_.T, atol=1e-11)
