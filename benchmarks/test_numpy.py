"""`power`, `randomized` and `auto` beside `numpy.linalg.svd`, on large matrices."""

from functools import partial

import pytest

from contenders import BESIDE_NUMPY, dense_svd, ours
from workloads import FULL, describe, made

pytestmark = [pytest.mark.full, pytest.mark.benchmark(group="numpy")]
COMPONENTS = 10


@pytest.mark.parametrize("who", ["numpy.linalg.svd", *BESIDE_NUMPY])
@pytest.mark.parametrize("name", ["medium", "square64", "wide", "images", "embeddings"])
def test_beside_numpy(race, name, who):
    X = made(FULL[name].make)
    fit = partial(ours, svd_solver=who) if who in BESIDE_NUMPY else dense_svd
    row = f"{FULL[name].about}, {describe(X)}"
    once = who in ("numpy.linalg.svd", "power")
    assert race(fit, X, COMPONENTS, once=once, row=row, who=who) < 2
