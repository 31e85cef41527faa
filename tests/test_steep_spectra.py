"""Tables with a few large values and many tiny ones, as mixtures and measured curves have."""

import numpy as np
import pytest

import topsvd
from contract import assert_contract, planted, singular_values, standardize
from topsvd._native import core

EPSILON = np.finfo("f4").eps


def mixtures(rng, rows, columns, rank, offset=0, noise=0):
    """The offset and the noise are in standard deviations."""
    X = (rng.random((rows, rank)) - 0.5) @ rng.random((rank, columns))
    return X + X.std() * (offset + noise * rng.standard_normal(X.shape))


def checked(X, k):
    result = topsvd.svd(X, k, center=True, n_threads=2)  # A plan depends on the threads.
    assert_contract(X, result, center=True)
    return result


def steps(plans):
    return [plan["step"] for plan in plans()]


@pytest.mark.parametrize("offset", [0, 30, 100])
def test_the_rounding_of_the_entries_counts_as_zero(rng, plans, offset):
    X = mixtures(rng, 8000, 200, 40, offset).astype("f4")
    result = checked(X, 200)
    assert steps(plans) == ["gram", "probe_remainder"]
    assert np.count_nonzero(result.s) == 40


@pytest.mark.parametrize("offset", [500, 1000, 1500])
@pytest.mark.parametrize("k", [70, 85])
def test_values_given_as_zero_count_in_the_error(rng, offset, k):
    """Each is within the floor, but together they are not."""
    checked(mixtures(rng, 3600, 85, 30, offset), k)


def test_a_value_just_above_that_rounding_is_found(rng):
    X = mixtures(rng, 8000, 200, 40, offset=30)
    first = singular_values(standardize(X, center=True))[0]
    X = (X + planted(8000, 200, [30 * EPSILON * first])).astype("f4")
    exact = singular_values(standardize(X, center=True))
    assert checked(X, 200).s[40] == pytest.approx(exact[40], rel=0.02)


def test_one_columns_large_mean_does_not_hide_the_others_small_values(rng):
    X = mixtures(rng, 8000, 100, 10, noise=3e-5)
    X = np.c_[X, 1e5 + rng.standard_normal(8000)].astype("f4")
    exact = singular_values(standardize(X, center=True))
    np.testing.assert_allclose(checked(X, 101).s, exact, rtol=0.02)


@pytest.mark.parametrize("noise", [1e-4, 1e-3, 1e-2, 1e-1])
def test_noise_that_a_sample_shows_is_summed_once(rng, plans, noise):
    X = mixtures(rng, 16_000, 300, 5, noise=noise).astype("f4")
    checked(X, 300)
    assert steps(plans) == ["gram"]


def test_noise_that_only_a_probe_shows_is_not_refined_in_vain(rng, plans):
    X = mixtures(rng, 8000, 200, 100, noise=1e-3).astype("f4")
    checked(X, 200)
    # BLAS rounds otherwise than our kernels do, and there the noise shows without a probe.
    probes = [] if core.instruction_set == "blas" else ["probe_remainder"]
    assert steps(plans) == ["gram", *probes, "gram"]


def test_a_small_tail_takes_no_pass_of_its_own(rng):
    X = mixtures(rng, 60_000, 100, 20, noise=1e-3).astype("f4")
    model = topsvd.PCA(20, n_threads=2).fit(X)
    tail = singular_values(standardize(X, center=True))[20:]
    assert model.noise_variance_ == pytest.approx((tail**2).mean() / (len(X) - 1), rel=0.02)
    assert model.n_iter_ == 1


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_smooth_curves_are_factored_at_once(rng, plans, dtype):
    distances = np.linspace(0, 1, 200) - rng.uniform(0.4, 0.6, (16_000, 1))
    checked(np.exp(-((distances / 0.1) ** 2)).astype(dtype), 200)
    assert steps(plans) == ["full"]


def test_values_that_fade_with_their_columns_keep_to_the_gram_matrix(rng, plans):
    checked(rng.standard_normal((20_000, 60)) * np.geomspace(1, 1e-9, 60), 60)
    assert "full" not in steps(plans)
