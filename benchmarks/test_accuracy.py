"""What each digit costs, for every solver that can be told to stop early."""

from functools import partial

import pytest

from contenders import ours, sketch, svds
from workloads import FULL, describe, made

TOLERANCES = (1e-2, 1e-4, 1e-6, 1e-9)
SETTINGS = {
    "topsvd": [partial(ours, tol=tol) for tol in TOLERANCES],
    "topsvd randomized": [partial(ours, svd_solver="randomized", tol=tol) for tol in TOLERANCES],
    "scikit-learn randomized_svd": [partial(sketch, steps=steps) for steps in (4, 10, 20, 32)],
    "ARPACK": [partial(svds, "arpack", tol=tol) for tol in TOLERANCES],
}


@pytest.mark.parametrize("level", range(4))
@pytest.mark.parametrize("who", SETTINGS)
def test_time_against_accuracy(benchmark, race, who, level):
    make, k, _ = FULL["medium"]
    X = made(make)
    benchmark.group = "accuracy"
    once = not who.startswith("topsvd")
    race(SETTINGS[who][level], X, k, once=once, who=who, about=f"{describe(X)}, k={k}")
    assert benchmark.extra_info["residual"] < (1 if once else 2 * TOLERANCES[level])
