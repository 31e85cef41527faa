"""The truncated SVD of text, which is not centred, beside MKL's and SciPy's."""

import ctypes
import importlib.metadata
from functools import partial

import numpy as np
import pytest
import scipy.sparse.linalg as sla

import datasets
import topsvd
from workloads import describe, made

pytestmark = [pytest.mark.full, pytest.mark.benchmark(group="backends")]


class Description(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int) for name in ("type", "mode", "diag")]


def mkl_svd(mkl, X, k):
    """The k largest values from `mkl_sparse_d_svd`, at its default tolerance."""

    def address(array):
        return ctypes.c_void_p(array.ctypes.data)

    matrix, found, settings = ctypes.c_void_p(), ctypes.c_int(), np.zeros(128, "i4")
    starts, indices = X.indptr.astype("i4", copy=False), X.indices.astype("i4", copy=False)
    parts = map(address, (starts, starts[1:], indices, X.data))
    assert mkl.mkl_sparse_d_create_csr(ctypes.byref(matrix), 0, *X.shape, *parts) == 0
    mkl.mkl_sparse_ee_init(address(settings))
    outputs = [np.zeros(shape) for shape in (k, (k, X.shape[0]), (k, X.shape[1]), k)]
    general = Description(20)
    problem = b"L", b"R", address(settings), matrix, general, k, ctypes.byref(found)
    status = mkl.mkl_sparse_d_svd(*problem, *map(address, outputs))
    mkl.mkl_sparse_destroy(matrix)
    assert (status, found.value) == (0, k)
    return np.sort(outputs[0])[::-1]


@pytest.mark.parametrize("rival", ["MKL", "PROPACK"])
def test_uncentred_text(duel, rival):
    X, k = made(datasets.definitions), 50
    if rival == "MKL":
        installed = next(importlib.metadata.distributions(name="mkl"), None) or pytest.skip(
            "no mkl"
        )
        library = next(file for file in installed.files if file.name.startswith("libmkl_rt."))
        call = partial(mkl_svd, ctypes.CDLL(str(library.locate())), X, k)
    else:
        options = {"solver": "propack", "tol": 1e-3, "return_singular_vectors": "vh"}

        def call():
            return sla.svds(X, k, random_state=0, **options)[1][::-1]

    about = f"`svd`, GCIDE TF-IDF, {describe(X)}, not centred, k={k}"
    result = duel(about, partial(topsvd.svd, X, k, compute_u=False), {rival: call})
    assert result.converged
    assert np.allclose(result.s, call(), rtol=1e-5)
