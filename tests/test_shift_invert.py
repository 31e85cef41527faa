"""`eigh(sigma=)`, against LAPACK."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import aslinearoperator

import topsvd


def grid(side):
    path = sp.diags_array([np.ones(side - 1)] * 2, offsets=[1, -1])
    return sp.csr_array(laplacian(sp.kronsum(path, path)))


def assert_nearest(A, result, sigma, slack=1e-6):
    A = A.toarray() if sp.issparse(A) else A
    exact, (values, vectors) = np.linalg.eigvalsh(A.astype("f8")), result
    allowed = slack * abs(values) + 200 * np.finfo(values.dtype).eps * abs(exact).max()
    assert (abs(abs(values - sigma) - np.sort(abs(exact - sigma))[: len(values)]) <= allowed).all()
    assert (np.linalg.norm(A @ vectors - vectors * values, axis=0) <= allowed).all()
    assert_allclose(vectors.T @ vectors, np.eye(len(values)), atol=slack)


@pytest.mark.parametrize("store", [sp.csr_array, sp.csr_array.toarray])
@pytest.mark.parametrize("sigma", [0, -0.01, 1.234, 2, 4, 50])
def test_a_singular_laplacian_with_repeated_values(store, sigma):
    A = store(grid(18))
    assert_nearest(A, topsvd.eigh(A, 7, sigma=sigma), sigma)


@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_any_unit(unit):
    values = topsvd.eigh(grid(12) * unit, 5, sigma=0).values / unit
    assert_allclose(values, np.linalg.eigvalsh(grid(12).toarray())[:5], atol=1e-9)


@pytest.mark.parametrize("seed", range(60))
def test_the_answer_is_right_or_says_why_not(seed):
    rng = np.random.default_rng(seed)
    size, k = int(rng.integers(12, 150)), int(rng.integers(1, 11))
    values = [
        rng.normal(size=size),
        rng.integers(-4, 5, size).astype(float),
        np.geomspace(1e-18, 1, size),
        np.r_[np.zeros(size // 3), rng.random(size - size // 3)],
        1 + 1e-9 * rng.normal(size=size) * (rng.random(size) < 0.5) + (rng.random(size) < 0.3),
    ][seed % 5]
    Q = np.linalg.qr(rng.normal(size=(size, size))).Q
    A = Q * values @ Q.T
    A, sigma = (A + A.T) / 2, rng.choice([0, rng.choice(values), rng.normal()])
    try:
        result = topsvd.eigh(A, k, sigma=sigma)
    except ValueError as error:
        if "cannot tell them apart" not in str(error) or (abs(values - sigma) < 1e-8).sum() < 2:
            raise
    else:
        assert_nearest(A, result, sigma)


@pytest.mark.parametrize(
    ("A", "options", "message"),
    [
        (aslinearoperator(np.eye(9)), {}, "factorised"),
        (np.triu(np.ones((9, 9))), {}, "not symmetric"),
        (np.eye(9), {"which": "smallest"}, "not both"),
        (np.eye(9), {"sigma": np.nan}, "sigma"),
    ],
)
def test_bad_input(A, options, message):
    with pytest.raises(ValueError, match=message):
        topsvd.eigh(A, 2, **{"sigma": 0} | options)
