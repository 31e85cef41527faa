"""The SVD of complex matrices."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import topsvd
from contract import METHODS, SPECTRA, assert_contract
from stress import LAYOUTS


def planted(n, p, values):
    rng = np.random.default_rng(0)
    left, right = (
        np.linalg.qr(rng.normal(size=(m, 2 * len(values))).view("c16")).Q for m in (n, p)
    )
    return left * values @ right.conj().T


STORES = {name: LAYOUTS[name] for name in ("C", "F", "strided", "csr", "csc")} | {
    "coo": sp.coo_array,
    "swapped": lambda Z: Z.astype(Z.dtype.newbyteorder()),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize(("shape", "dtype"), [((150, 50), "c8"), ((50, 150), "c16")])
def test_centred_and_scaled(shape, dtype, store, method):
    Z = (planted(*shape, SPECTRA["slow"](50)) + 0.3 - 2j).astype(dtype)
    result = topsvd.svd(STORES[store](Z), 5, method=method, center=True, scale=True)
    assert_contract(Z, result, True, True)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("k", [1, 9, 40])
@pytest.mark.parametrize("spectrum", ["fast", "stepped", "rank-deficient"])
def test_repeated_and_zero_values(spectrum, k, method):
    Z = planted(70, 40, SPECTRA[spectrum](40))
    assert_contract(Z, topsvd.svd(Z, k, method=method))


@pytest.mark.parametrize("center", [False, True, np.arange(40) * 0.01j])
@pytest.mark.parametrize("store", ["C", "operator"])
def test_centres_starts_and_reconstruction(store, center):
    Z = planted(70, 40, SPECTRA["slow"](40)) + 0.1j
    given = {"center": center, "scale": np.linspace(1, 2, 40)}
    result = topsvd.svd(LAYOUTS[store](Z), 40, **given)
    assert_allclose(result.reconstruct(), Z, atol=1e-5)
    assert_contract(Z, topsvd.svd(LAYOUTS[store](Z), 3, start=result.Vt, **given), **given)


@pytest.mark.parametrize("energy", [0.2, 0.55, 0.7, 0.95, 1])
def test_a_share(energy):
    Z = planted(30, 20, [3, 2, 1])
    assert_contract(Z, topsvd.svd(Z, energy=energy), energy=energy)


def test_refusals():
    Z = np.ones((9, 5), complex)
    with pytest.raises(ValueError, match="real data"):
        topsvd.svd(Z, 1, missing="mean")
    Z[7, 3] = complex(0, np.nan)
    with pytest.raises(ValueError, match="row 7, column 3"):
        topsvd.svd(Z, 1)


@pytest.mark.parametrize("method", ["auto", "krylov", "full"])
@pytest.mark.parametrize("offset", [30, 1000, 6000])
def test_low_rank_data_with_an_offset(rng, offset, method):
    left, right = (rng.normal(size=(size, 7, 2)) @ [1, 1j] for size in (260, 110))
    Z = left @ right.T + offset
    assert_contract(Z, topsvd.svd(Z, 110, center=True, method=method), center=True)


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_fortran_order_keeps_the_dtype(rng, dtype):
    Z = np.asfortranarray(rng.normal(size=(120, 80)).view("c16"), dtype)
    assert_contract(Z, topsvd.svd(Z, 3, method="krylov"))
