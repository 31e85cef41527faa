"""The facts about PCA that users rely on, and seeded properties."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose

import topsvd
from contract import METHODS, assert_contract

every_method = pytest.mark.parametrize("method", METHODS)


@every_method
def test_the_error_is_that_of_the_discarded_values(table, method):
    result = topsvd.svd(table, 6, method=method)
    error = np.linalg.norm(table - result.reconstruct())
    assert error == pytest.approx(np.linalg.norm(np.linalg.svd(table).S[6:]), rel=1e-9)
    assert error == pytest.approx(result.frobenius_error, rel=1e-6)


@every_method
def test_squared_values_sum_to_the_squared_norm(table, method):
    assert (topsvd.svd(table, 40, method=method).s ** 2).sum() == pytest.approx((table**2).sum())


@every_method
def test_scores_are_uncorrelated(table, method):
    scores = topsvd.PCA(6, svd_solver=method).fit_transform(table)
    assert_allclose(np.corrcoef(scores.T), np.eye(6), atol=1e-6)


SHAPES = array_shapes(min_dims=2, max_dims=2, max_side=14)
MATRICES = st.one_of(
    arrays("f8", SHAPES, elements=st.floats(-1e6, 1e6).map(lambda x: round(x, 9))),
    arrays("f4", SHAPES, elements=st.floats(-1e3, 1e3).map(lambda x: np.float32(round(x, 5)))),
    arrays("i1", SHAPES),
    arrays("?", SHAPES),
)


@every_method
@given(X=MATRICES, center=st.booleans(), scale=st.booleans(), data=st.data())
def test_any_small_matrix_keeps_the_contract(method, X, center, scale, data):
    k = data.draw(st.integers(1, min(X.shape)))
    result = topsvd.svd(X, k, method=method, center=center, scale=scale)
    assert_contract(X, result, center, scale)


@given(X=arrays("i2", SHAPES), exponent=st.integers(-400, 400), seed=st.integers(0, 99))
def test_values_follow_scaling_and_ignore_order_and_transposing(X, exponent, seed):
    k = min(X.shape)
    values = topsvd.svd(X, k).s
    changed = np.ldexp(np.random.default_rng(seed).permutation(X).astype("f8").T, exponent)
    others = np.ldexp(topsvd.svd(changed, k).s, -exponent)
    assert_allclose(others, values, rtol=2e-6, atol=1e-13 * values[0])
