"""Far more threads than there is memory for sums of their own give the answer of one thread."""

import numpy as np
import pytest
import scipy.sparse as sp

import topsvd


def assert_same_answer(X, **options):
    one, many, again = (
        topsvd.svd(X, 8, center=True, n_threads=threads, **options) for threads in (1, 48, 48)
    )
    assert many.converged
    assert (np.abs(many.s - one.s) <= many.residuals + one.residuals).all()
    assert (np.abs(np.sum(many.U * one.U, axis=0)) > 0.999).all()
    np.testing.assert_array_equal(many.Vt, again.Vt)


@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_workers_exchange_a_sparse_product(rng, layout):
    shape, count = (130_000, 120_000), 700_000
    places = rng.integers(shape[0], size=count), (rng.zipf(1.2, count) - 1) % shape[1]
    assert_same_answer(sp.coo_array((rng.random(count), places), shape).asformat(layout))


@pytest.mark.parametrize("dtype", ["f8", "f4", "u1"])
def test_workers_share_a_gram_matrix(rng, dtype):
    X = rng.random((3000, 700)) * 255 * np.arange(1, 701) ** -0.5
    assert_same_answer(X.astype(dtype), method="gram")
