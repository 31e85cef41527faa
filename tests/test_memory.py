"""No hidden copies: what a fit takes beyond X, at the peak of a fresh process."""

import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")

MEASURE = """
import re, numpy as np, scipy.sparse as sp
from pathlib import Path
from topsvd import PCA

def megabytes(field):
    return int(re.search(field + r":\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) / 1e3

def dense(n, p, dtype):
    X = np.random.default_rng(0).integers(16, size=(n, p), dtype="u1").astype(dtype, copy=False)
    X[:, :60] *= np.linspace(15, 3, 60).astype(dtype)
    return X

def sparse(n, p, each):
    columns = (np.arange(n, dtype="i4") % (p // each))[:, None] + np.arange(0, p, p // each, "i4")
    starts = np.arange(0, n * each + 1, each, dtype="i4")
    return sp.csr_array((dense(n, each, "f4").ravel(), columns.ravel(), starts), (n, p))

X = {matrix}
Path("/proc/self/clear_refs").write_text("5")
before = megabytes("VmRSS")
{call}
print(megabytes("VmHWM") - before)
"""


@pytest.mark.parametrize(
    ("matrix", "call", "most_megabytes"),
    [
        ("dense(20_000, 5_000, 'f4')", "PCA(20, scale=True, n_threads=2).fit_transform(X)", 60),
        ("dense(5_000, 20_000, 'f4').T", "PCA(20, n_threads=2).fit(X)", 60),
        ("dense(20_000, 5_000, 'f4')[::-1, ::2]", "PCA(20, n_threads=2).fit(X)", 60),
        ("dense(70_000, 784, 'u1')", "PCA(50, n_threads=2).fit(X)", 60),
        ("sparse(400_000, 2_000, 100)", "PCA(20, n_threads=2).fit(X)", 70),
        ("dense(300, 1_000_000, 'u1')", "PCA(2, n_threads=100).fit(X)", 400),
        ("dense(300, 1_000_000, 'u1')", "PCA(2, svd_solver='krylov', n_threads=100).fit(X)", 400),
    ],
)
def test_peak_beyond_x(run_python, matrix, call, most_megabytes):
    assert float(run_python(MEASURE.format(matrix=matrix, call=call))) < most_megabytes
