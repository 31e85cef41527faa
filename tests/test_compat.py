"""The stand-ins for SciPy's and scikit-learn's functions."""

import inspect

import numpy as np
import pytest
import scipy.sparse.linalg as sla
from numpy.testing import assert_allclose
from sklearn.utils import extmath

import topsvd
from contract import planted
from stress import LAYOUTS
from topsvd.compat import randomized_svd, svds

TALL = planted(120, 80, 0.6 ** np.arange(80))


@pytest.mark.parametrize(
    ("ours", "theirs"), [(svds, sla.svds), (randomized_svd, extmath.randomized_svd)]
)
def test_the_same_arguments_in_the_same_places(ours, theirs):
    mine, original = (inspect.signature(f).parameters for f in (ours, theirs))
    assert set(original) <= set(mine)
    for name in list(original)[:9]:
        assert (mine[name].default, list(mine).index(name)) == (
            original[name].default,
            list(original).index(name),
        )


@pytest.mark.parametrize("layout", ["C", "csc", "operator"])
@pytest.mark.parametrize("X", [TALL, TALL.T, TALL + 1j * TALL[::-1]])
def test_svds_ascends_to_machine_precision(X, layout):
    U, s, Vt = svds(LAYOUTS[layout](X), 4, v0=np.ones(80), solver="propack", rng=1)
    assert_allclose(s, np.linalg.svd(X).S[3::-1], rtol=1e-13)
    assert_allclose(X.conj().T @ U, Vt.conj().T * s, atol=1e-13)


@pytest.mark.parametrize("wanted", [True, "u", "vh"])
def test_svds_returns_what_scipy_does(wanted):
    ours, theirs = (f(TALL, 3, return_singular_vectors=wanted) for f in (svds, sla.svds))
    assert list(map(np.shape, ours)) == list(map(np.shape, theirs))


@pytest.mark.parametrize(
    "arguments",
    [
        {"which": "SM"},
        {"options": {"a": 1}},
        {"ncv": 2},
        {"tol": -1},
        {"v0": [1.0]},
        {"maxiter": 0},
    ],
)
def test_svds_refuses_by_name(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        svds(TALL, 3, **arguments)


def test_svds_says_when_maxiter_runs_out(rng):
    with pytest.warns(topsvd.ConvergenceWarning):
        svds(
            sla.aslinearoperator(rng.normal(size=(600, 500))), 1, ncv=2, maxiter=1, solver="arpack"
        )


@pytest.mark.parametrize("n_iter", ["auto", 6])
@pytest.mark.parametrize("X", [TALL, TALL.T, TALL[:3]])
def test_randomized_svd_has_scikit_learns_signs_and_shapes(X, n_iter):
    ours, theirs = (f(X, 5, n_iter=n_iter) for f in (randomized_svd, extmath.randomized_svd))
    for mine, original in zip(ours, theirs, strict=True):
        assert_allclose(mine, original, atol=1e-5)
