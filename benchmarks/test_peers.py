"""PCA.fit beside its peers, and each of our methods beside the others."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp

from contenders import METHODS, PEERS, ours
from workloads import FULL, QUICK, describe, made

METHODS_ON = {"medium": METHODS, "pixels": METHODS}


def cases():
    for name in FULL:
        for who in ("topsvd", *METHODS_ON.get(name, ()), *PEERS):
            yield pytest.param(name, who, marks=() if name in QUICK else pytest.mark.full)


@pytest.mark.parametrize(("name", "who"), list(cases()))
def test_fit(benchmark, race, name, who):
    make, k, about = FULL[name]
    X = made(make)
    if sp.issparse(X) and who in ("intelex", "NumPy Gram", "numpy.linalg.svd"):
        pytest.skip("it would make the matrix dense")
    if who == "numpy.linalg.svd" and X.size * min(X.shape) > 1e11:
        pytest.skip("it would take minutes")
    if who == "intelex":
        pytest.importorskip("sklearnex")
    if who == "block PRIMME":
        pytest.importorskip("primme")
        if min(X.shape) < 2 * (k + 96):
            pytest.skip("its basis would fill the space")
    benchmark.group = "fit"
    fit = PEERS.get(who) or partial(ours, svd_solver="auto" if who == "topsvd" else who)
    once = (who in ("ARPACK", "PROPACK", "block PRIMME") and X.size > 3e7) or (
        who in ("numpy.linalg.svd", "power", "full") and X.size > 1e6
    )
    about = f"{about}, {describe(X)}, k={k}"
    beside = partial(ours, X, k) if who in PEERS else None
    try:
        excess = race(fit, X, k, beside, once=once, row=name, who=who, about=about)
    except np.linalg.LinAlgError as error:
        if who not in PEERS:
            raise
        pytest.skip(f"{who} failed: {error}")
    assert who in PEERS or excess < 2
