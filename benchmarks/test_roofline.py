"""The machine's limits, and each kernel's work, from which the report takes its share of them."""

from functools import partial

import numpy as np
import pytest

from topsvd._native import core, native
from workloads import counts, made

pytestmark = [
    pytest.mark.benchmark(group="roofline"),
    pytest.mark.skipif(
        not hasattr(core, "bare_sweep"), reason="needs a build with TOPSVD_INSTRUMENTS"
    ),
]


def noise(rows, columns, dtype):
    return np.random.default_rng(0).random((rows, columns), dtype)


def test_read(measure):
    X = made(noise, 20_000, 5_000, "f8")
    assert measure(partial(np.dot, X, np.ones(5_000)), row="read", bytes=X.nbytes).all()


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_gemm(measure, dtype):
    X = made(noise, 3_000, 3_000, dtype)
    assert measure(partial(np.dot, X, X), row=f"GEMM {dtype}", flops=2 * len(X) ** 3).all()


@pytest.mark.parametrize("vectors", [1, 4, 8])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_fused_product(measure, dtype, vectors):
    X = made(noise, 20_000, 5_000, dtype)
    call = partial(core.bare_sweep, X, np.ones((vectors, 5_000)), dtype == "float32")
    work = {"bytes": X.nbytes, "flops": 4 * vectors * X.size, "dtype": dtype}
    assert measure(call, row=f"dense product, block of {vectors}", **work).all()


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_gram(measure, dtype):
    X = made(noise, 50_000, 800, dtype)
    call = partial(core.bare_sweep, X, np.ones((0, 800)), dtype == "float32")
    assert measure(call, row="Gram matrix", bytes=X.nbytes, flops=800 * X.size, dtype=dtype).all()


def test_sparse_product(measure):
    X = made(counts, 200_000, 2_000)
    call = partial(core.bare_sweep, native(X), np.ones((8, 2_000)), True)
    work = {"bytes": X.data.nbytes + X.indices.nbytes, "flops": 32 * X.nnz, "dtype": "float32"}
    assert measure(call, row="sparse product, block of 8", **work).any()
