"""Arrays of many matrices."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import topsvd
from contract import METHODS, assert_contract


def member(result, at):
    parts = vars(result).items()
    return replace(result, **{name: part[at] for name, part in parts if part is not None})


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "c16"])
def test_each_member_keeps_the_contract(rng, dtype, method):
    X = (100 * rng.normal(size=(9, 14, 5, 4))).astype(dtype).transpose(3, 2, 0, 1)[::-1]
    X[1, 2] = 0
    result = topsvd.svd(X, 3, method=method, center=True, scale=True, n_threads=3)
    for at in np.ndindex(4, 5):
        assert_contract(X[at], member(result, at), True, True)
    assert_allclose(topsvd.svd(X, 9, center=True).reconstruct(), X, atol=1e-3)


def test_the_bits_do_not_depend_on_which_thread_takes_a_member(rng):
    X = rng.normal(size=(500, 12, 8))
    assert_array_equal(*(topsvd.svd(X, 2, n_threads=threads).U for threads in (1, 5)))


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_the_first_member_at_fault_is_named(rng, dtype):
    X = rng.normal(size=(20, 30, 6, 5)).astype(dtype)
    X[7, 11, 4, 2] = X[7, 12] = X[15] = np.nan
    with pytest.raises(ValueError, match=r"X\[7, 11\].*row 4, column 2"):
        topsvd.svd(X, 2, n_threads=4)


def test_gaps_and_masks(rng):
    X = np.ma.masked_greater(rng.normal(size=(3, 20, 6)), 1.5)
    found, expected = (topsvd.svd(x, 2, missing="mean").s for x in (X, X.filled(np.nan)))
    assert_allclose(found, expected)


def test_one_warning_names_the_first_that_fell_short(rng):
    X = rng.normal(size=(3, 120, 100))
    X[0] = 0
    with pytest.warns(topsvd.ConvergenceWarning, match=r"2 of the matrices.*X\[1\]"):
        assert topsvd.svd(X, 2, method="krylov", max_passes=5).converged.tolist() == [1, 0, 0]


def test_an_empty_stack_and_a_share():
    assert topsvd.svd(np.ones((0, 4, 3)), 2).U.shape == (0, 4, 2)
    with pytest.raises(ValueError, match="a stack needs k"):
        topsvd.svd(np.ones((2, 4, 3)), energy=0.5)
