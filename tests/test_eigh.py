"""Eigenpairs of symmetric matrices."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator

import topsvd
from contract import assert_eigenpairs
from stress import LAYOUTS

every_end = pytest.mark.parametrize("which", ["largest", "smallest", "magnitude"])
STORES = LAYOUTS | {"operator": lambda A: LinearOperator(A.shape, A.dot, dtype=A.dtype)}


def symmetric(values, dtype="f8"):
    Q = np.linalg.qr(np.random.default_rng(0).normal(size=(len(values),) * 2)).Q
    A = Q * values @ Q.T
    return ((A + A.T) / 2).astype(dtype)


@every_end
@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_an_indefinite_matrix_with_repeats(dtype, store, which):
    A = symmetric(np.r_[[5] * 9, -5, -7, np.linspace(-3, 2, 289)], dtype)
    assert_eigenpairs(A, topsvd.eigh(STORES[store](A), 11, which=which), which)


@pytest.mark.parametrize("other_end", [-1, -1e4])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_many_restarts_beside_a_far_end_that_is_not_wanted(dtype, other_end):
    """A basis drifts with the largest value in size, and not with the largest."""
    A = sp.diags_array(np.r_[np.linspace(-1, 1, 1000), other_end].astype(dtype)).tocsr()
    result = topsvd.eigh(A, 10)
    assert result.passes > 20
    assert_eigenpairs(A, result)


@every_end
@pytest.mark.parametrize("k", [1, 2, 7])
def test_a_graph_with_two_sides_and_its_laplacian(k, which):
    path = sp.diags_array([np.ones(399)] * 2, offsets=[1, -1]).tocsr()
    for A in (path, sp.diags_array(path.sum(axis=1)) - path):
        assert_eigenpairs(A, topsvd.eigh(A, k, which=which), which)


@every_end
@pytest.mark.parametrize("values", [[2], [0, 0, 0], [1e200, -1e190, 0], np.arange(-6, 7)])
def test_every_k_of_small_matrices(values, which):
    A = symmetric(np.array(values, float))
    for k in range(1, len(A) + 1):
        assert_eigenpairs(A, topsvd.eigh(A, k, which=which), which)


def test_the_smallest_values_of_an_ill_conditioned_matrix():
    A = symmetric(np.geomspace(1e-9, 1, 400))
    assert_eigenpairs(A, topsvd.eigh(A, 5, which="smallest"), "smallest")


@pytest.mark.parametrize("sign", [1, -1])
def test_a_value_just_above_a_plateau(sign):
    diagonal = np.full(100_000, sign, "f4")
    diagonal[77] += 0.003
    result = topsvd.eigh(sp.diags_array(diagonal).tocsr(), 1)
    assert result.values[0] == pytest.approx(sign + 0.003, abs=3e-4)


@every_end
def test_an_exact_start_cannot_hide_the_first(which):
    A = symmetric(np.linspace(-1, 2, 300) ** 3)
    start = topsvd.eigh(A, 4, which=which).vectors[:, 1:]
    assert_eigenpairs(A, topsvd.eigh(A, 3, which=which, start=start), which)


@every_end
def test_a_cap_is_kept_and_reported(which):
    A, records = symmetric(np.linspace(-1, 1, 400)), []
    with pytest.warns(topsvd.ConvergenceWarning, match="raise max_passes"):
        result = topsvd.eigh(
            STORES["operator"](A), 3, which=which, max_passes=9, progress=records.append
        )
    assert [record.passes for record in records] == list(range(1, result.passes + 1))
    assert (result.converged, result.passes <= 9) == (False, True)
    assert_eigenpairs(A, result, which, must_converge=False)


@pytest.mark.parametrize("store", STORES)
def test_one_entry_out_of_place_is_refused_but_rounding_is_not(store, rng):
    A = symmetric(np.linspace(1, 2, 300))
    assert topsvd.eigh(STORES[store](A * (1 + 1e-15 * rng.random(A.shape))), 1).converged
    A[200, 3] += 1e-3
    with pytest.raises(ValueError, match="not symmetric"):
        topsvd.eigh(STORES[store](A), 1)


@pytest.mark.parametrize(
    ("A", "arguments", "message"),
    [
        (np.ones((3, 4)), {}, "square"),
        (np.eye(3) * 1j, {}, "imaginary"),
        (np.diag([1, np.nan]), {}, "row 1, column 1"),
        (np.eye(3), {"which": "LA"}, "'largest'"),
        (np.eye(3), {"max_passes": 2}, "at least 4"),
        (np.eye(3), {"start": np.ones((2, 2))}, "columns of 3"),
    ],
)
def test_bad_input(A, arguments, message):
    with pytest.raises(ValueError, match=message):
        topsvd.eigh(A, 1, **arguments)


@pytest.mark.parametrize("which", ["largest", "smallest", "magnitude"])
@pytest.mark.parametrize("store", ["C", "F", "csr"])
@pytest.mark.parametrize("max_passes", [None, 30])
def test_a_slight_asymmetry_is_taken_and_counted(rng, store, which, max_passes):
    A = symmetric(np.r_[-8, -7, np.linspace(-1, 1, 196), 5, 6])
    A += 1e-9 * rng.normal(size=A.shape)
    values, V = result = topsvd.eigh(STORES[store](A), 2, which=which, max_passes=max_passes)
    assert result.converged
    for matrix in (A, A.T):
        assert (np.linalg.norm(matrix @ V - V * values, axis=0) <= 1.001 * result.residuals).all()
    with pytest.warns(topsvd.ConvergenceWarning, match="exactly symmetric"):
        assert not topsvd.eigh(STORES[store](A), 2, which=which, tol=1e-11).converged


def test_an_inverse_is_taken():
    inverse = np.linalg.inv(symmetric(np.geomspace(1e-7, 1, 150)))
    np.testing.assert_allclose(topsvd.eigh(inverse, 1).values, 1e7, rtol=1e-6)
