"""Exact triplets that are not the largest pass every residual test, and must still be refused."""

import numpy as np
import pytest

import topsvd
from contract import assert_contract, planted


def tempting_case(seed):
    """A few dominant values over a cluster that `tol` only just tells apart, and a stale start."""
    rng = np.random.default_rng(seed)
    dtype, tol = [("f4", 1e-4), ("f8", 1e-6)][seed % 2]
    size, k = rng.integers(40, 260), rng.integers(1, 9)
    dominant = -np.sort(-(10 ** rng.uniform(0, 2, rng.integers(4))))
    allowed = tol + 100 * np.finfo(dtype).eps * dominant.max(initial=1)
    gaps = allowed * 10 ** rng.uniform(0, 2) * rng.uniform(1, 2.5, 16) * (rng.random(16) < 0.8)
    cluster = np.cumprod(1 - gaps)
    rest = rng.uniform(0, 0.9) * cluster[-1] * rng.random(size - 16 - len(dominant))
    X = planted(size + 30, size, np.r_[dominant, cluster, rest], seed).astype(dtype)
    guesses = np.sort(rng.choice(k + 8, rng.integers(k + 1), replace=False))
    return X, k, np.linalg.svd(X.astype("f8"), full_matrices=False).Vh[guesses]


@pytest.mark.parametrize("method", ["krylov", "randomized", "power"])
@pytest.mark.parametrize("seed", range(60))
def test_a_stale_start_and_a_close_cluster(seed, method):
    X, k, start = tempting_case(seed)
    assert_contract(X, topsvd.svd(X, k, method=method, start=start, random_state=seed))


@pytest.mark.parametrize("method", ["krylov", "randomized", "power"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_one_missed_value_that_is_soon_found_does_not_hide_another(rng, dtype, method):
    X = planted(330, 300, np.r_[20, np.linspace(1, 0.99, 12), 0.8 * rng.random(287)]).astype(dtype)
    assert_contract(X, topsvd.svd(X, 4, method=method, start=np.linalg.svd(X).Vh[2:6]))
