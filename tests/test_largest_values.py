"""Exact triplets that are not the largest pass every residual test, and must still be refused."""

import numpy as np
import pytest

import topsvd
from contract import assert_contract, assert_eigenpairs, planted
from stress import LAYOUTS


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


def guessed_cluster(seed):
    """A diagonal matrix, on which rounding never brings in the vector that the guesses lack."""
    rng = np.random.default_rng(seed)
    dtype, tol = [("f4", 1e-4), ("f8", 1e-6)][seed % 2]
    k, size = rng.choice([1, 2, 3, 4, 6, 8, 10, 12, 18, 24]), rng.integers(140, 260)
    count = k + rng.choice([1, 2, 3, 4, 6, 8, 12, 20])
    dominant = -np.sort(-(10 ** rng.uniform(0, 1, rng.integers(3))))
    allowed = tol + 100 * np.finfo(dtype).eps * dominant.max(initial=1)
    gaps = np.minimum(allowed * 10 ** rng.uniform(0, 3) * rng.uniform(1, 2.5, count), 0.02)
    cluster = np.cumprod(1 - gaps * (rng.random(count) < 0.85) * rng.choice([1, 1, 1, 10], count))
    rest = rng.uniform(0, 0.9) * cluster[-1] * rng.random(size - count - len(dominant))
    guesses = k if rng.random() < 0.7 else max(1, k - 1)
    start = np.eye(size)[np.sort(rng.choice(k + rng.choice([1, 1, 2, 8]), guesses, replace=False))]
    if rng.random() < 0.3:
        start[:, k + 8 :] += 10 ** rng.uniform(-8, -3) * rng.normal(size=(guesses, size - k - 8))
    return np.diag(np.r_[dominant, cluster, -np.sort(-rest)].astype(dtype)), k, start


# In these, a pair that lies far below the guesses, or behind an unsettled one, converges early.
@pytest.mark.parametrize("seed", [1962, 2977, 4264, 4892, 5261, 7264, 7909, 8657, 8703, 25324])
def test_a_guard_that_cannot_see_the_missing_value_is_not_believed(seed):
    X, k, start = guessed_cluster(seed)
    given = {"random_state": seed, "n_threads": 1}
    for stored in (X, LAYOUTS["file"](X)):
        assert_contract(X, topsvd.svd(stored, k, method="krylov", start=start, **given))
    assert_eigenpairs(X, topsvd.eigh(X, k, start=start.T, **given))


@pytest.mark.parametrize("k", [4, 8, 12])
def test_a_guard_that_converges_while_the_guesses_fill_the_basis_is_not_believed(k):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        cluster = 1 - np.cumsum(rng.uniform(3e-4, 8e-4, k + 1))
        X = np.diag(np.r_[cluster, 1e-4 * rng.random(150)]).astype("f4")
        start = np.delete(np.eye(k + 1, len(X)), rng.integers(k), axis=0)
        assert_contract(X, topsvd.svd(X, k, method="krylov", start=start, random_state=seed))


def test_a_value_missed_among_close_guesses_that_lie_well_above_the_last():
    k = 12
    cluster = 1 - 4e-5 * np.r_[np.arange(k), 2 * k]
    start = np.delete(np.eye(k + 1, k + 161), k // 2, axis=0)
    for seed, rest in enumerate(np.linspace(0.1, 0.5, 200)):
        X = np.diag(np.r_[cluster, rest * np.linspace(1, 0, 160)])
        result = topsvd.svd(X, k, method="krylov", start=start, random_state=seed, n_threads=1)
        assert result.converged
        assert np.abs(result.s - cluster[:k]).max() <= 1e-6


@pytest.mark.parametrize("noise", [1e-4, 1e-3, 1e-2, 1e-1])
def test_a_cluster_of_one_value_more_than_the_block_over_faint_noise(rng, noise):
    values = np.r_[1 - 1.2e-6 * np.array([0, 1, 2, 4, 5]), noise * rng.random(220)]
    A, X = np.diag(values), np.diag(values**0.5)
    for seed in range(30):
        assert_eigenpairs(A, topsvd.eigh(A, 3, random_state=seed))
        assert_contract(X, topsvd.svd(X, 3, method="krylov", random_state=seed))


@pytest.mark.parametrize(
    ("method", "k", "steps_down", "more"),
    [
        ("krylov", 2, [0, 0, 1.5, 2, 2.5, 3, 4, 5, 6], 220),
        ("randomized", 1, 1.3 * np.arange(13), 150),
    ],
)
def test_no_seed_is_lucky_in_a_cluster_of_whole_blocks_and_one(rng, method, k, steps_down, more):
    values = np.r_[1 - 1e-4 * np.array(steps_down), 1e-3 * rng.random(more)].astype("f4")
    X, allowed = np.diag(values), 1e-4 + 100 * np.finfo("f4").eps
    for seed in range(500):
        result = topsvd.svd(X, k, method=method, random_state=seed)
        assert result.converged
        assert np.abs(result.s - values[:k]).max() <= allowed
