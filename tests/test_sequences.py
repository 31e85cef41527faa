"""What one call finds of a repeated value must not hide the other copies from the next call."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import laplacian

import topsvd
from contract import planted
from stress import LAYOUTS


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize("method", ["krylov", "randomized", "power"])
@pytest.mark.parametrize("layout", ["C", "csr", "file", "operator"])
def test_triplets_subtracted_in_turn(layout, method, seed):
    rest = planted(400, 300, np.r_[np.ones(12), 0.5 * 0.7 ** np.arange(20)])
    for _ in range(3):
        result = topsvd.svd(LAYOUTS[layout](rest), 4, method=method, random_state=seed)
        assert_allclose(result.s, 1, rtol=1e-5)
        rest = rest - result.reconstruct()


@pytest.mark.parametrize("layout", ["C", "operator"])
def test_a_laplacians_zeros_lifted_in_turn(layout):
    ring = sp.diags_array([np.ones(29)] * 2, offsets=[1, -1])
    A = laplacian(sp.block_diag([ring] * 12)).toarray()
    for _ in range(3):
        values, vectors = topsvd.eigh(LAYOUTS[layout](A), 4, which="smallest")
        assert_allclose(values, 0, atol=1e-10)
        A = A + 50 * vectors @ vectors.T


def test_the_same_input_still_gives_the_same_bits(table):
    first, second = (topsvd.svd(X, 3, method="randomized") for X in (table, table.copy()))
    assert_array_equal(first.Vt, second.Vt)
