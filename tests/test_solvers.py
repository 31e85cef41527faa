"""Every method keeps the contract, at default settings."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import topsvd
from contract import METHODS, SPECTRA, assert_contract, planted
from stress import run_case

every_method = pytest.mark.parametrize("method", METHODS)
iterative = pytest.mark.parametrize("method", ["power", "randomized", "krylov"])


@every_method
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("shape", [(400, 90), (90, 400), (150, 150)])
@pytest.mark.parametrize("spectrum", SPECTRA)
def test_planted_spectra(spectrum, shape, dtype, method):
    X = planted(*shape, SPECTRA[spectrum](min(shape))).astype(dtype)
    assert_contract(X, topsvd.svd(X, 14, method=method))


@every_method
@pytest.mark.parametrize(("center", "scale"), [(True, False), (False, True), (True, True)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_centring_and_scaling_survive_a_large_mean(table, dtype, center, scale, method):
    X = (table + 1e4).astype(dtype)
    X[:, 3] = 7
    result = topsvd.svd(X, 5, method=method, center=center, scale=scale)
    assert_contract(X, result, center, scale)
    assert (result.mean is not None, result.scale is not None) == (center, scale)
    assert not scale or result.scale[3] == 1


@every_method
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (13, 7), (7, 13)])
def test_every_k_of_small_shapes(rng, shape, method):
    X = rng.normal(size=shape)
    for k in range(1, min(shape) + 1):
        assert_contract(X, topsvd.svd(X, k, method=method))


RANKS = np.arange(1.0, 701)
DRIFTING = {
    "many restarts": RANKS**-0.05,
    "one far above": np.r_[300, RANKS[1:] ** -0.2],
    "several above, and many restarts": np.r_[np.linspace(4, 1.5, 6), RANKS[6:] ** -0.02],
    "the space runs out": np.where(RANKS < 100, RANKS**-0.1, 1e-7 * np.sin(RANKS) ** 2),
}


@pytest.mark.parametrize("tol", [1e-2, None, 1e-9])
@pytest.mark.parametrize("spectrum", DRIFTING)
def test_skipped_reorthogonalisation_keeps_the_contract(spectrum, tol):
    X = sp.diags_array(DRIFTING[spectrum], format="csr")
    assert_contract(X, topsvd.svd(X, 30, method="krylov", tol=tol), tol=tol)


@pytest.mark.parametrize("tol", [1e-5, 1e-6, 1e-7, 1e-8, 1e-10])
@pytest.mark.parametrize("lead", [10, 40, 125])
def test_values_that_surface_after_the_first_check_do_not_spoil_the_basis(lead, tol):
    X = sp.diags_array(np.r_[lead, lead, np.linspace(1, 0.9, 400)], format="csr")
    for seed in range(4):
        assert_contract(X, topsvd.svd(X, 3, method="krylov", tol=tol, random_state=seed), tol=tol)


@every_method
def test_zeros_give_orthonormal_vectors(method):
    X = np.zeros((50, 20))
    assert_contract(X, topsvd.svd(X, 4, method=method))


@every_method
def test_a_value_repeated_more_often_than_a_block_is_wide(method):
    X = planted(300, 200, np.r_[np.full(20, 2.0), SPECTRA["slow"](180)])
    assert_allclose(topsvd.svd(X, 22, method=method).s, [*[2] * 20, 1, 0.5**0.5], rtol=1e-6)


@every_method
@pytest.mark.parametrize(
    ("dtype", "size"), [("f4", 1e30), ("f4", 1e-30), ("f8", 1e300), ("f8", 1e-300)]
)
def test_squares_out_of_range(table, dtype, size, method):
    X = (table * size).astype(dtype)
    assert_contract(X, topsvd.svd(X, 5, method=method, center=True), center=True)


@every_method
def test_tol_zero_reaches_the_rounding_floor(table, method):
    assert_contract(table, topsvd.svd(table, 5, method=method, tol=0), tol=0)


@every_method
def test_a_tail_far_below_the_total_is_measured(method):
    X = planted(200, 60, np.r_[1, 1, np.full(58, 1e-10)])
    result = topsvd.svd(X, 2, method=method)
    assert result.frobenius_error == pytest.approx(1e-10 * 58**0.5, rel=0.01)


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("few_values", [False, True])
def test_a_tail_in_mixed_units_takes_no_further_pass(center, few_values):
    rng = np.random.default_rng(0)
    shape = (30_000, 60)
    entries = rng.choice([-0.3, 0.7], shape) if few_values else rng.standard_normal(shape)
    X = (entries * np.geomspace(1, 1e5, 60)).astype("f4")
    result = topsvd.svd(X, 24, center=center, compute_u=False)
    exact = np.linalg.svd(X - center * X.mean(axis=0, dtype="f8"), compute_uv=False)
    assert result.frobenius_error == pytest.approx(np.linalg.norm(exact[24:]), rel=1e-4)
    assert result.passes == 1


@every_method
@pytest.mark.parametrize("smallest", [1e-2, 1e-3, 1e-4])
def test_the_error_of_a_complete_answer_is_as_stated(smallest, method):
    X = planted(74, 4, np.geomspace(1, smallest, 4))
    assert_contract(X, topsvd.svd(X, 4, method=method))


@pytest.mark.parametrize("shape", [(1200, 100), (10_000, 250)])
@pytest.mark.parametrize(("decades", "precision"), [(0, "float32"), (2, "float64"), (6, "float64")])
def test_columns_in_mixed_units_are_summed_once(rng, plans, shape, decades, precision):
    X = rng.normal(size=shape) + rng.normal(size=(shape[0], 5)) @ rng.normal(size=(5, shape[1]))
    X = (X * np.logspace(0, decades, shape[1])).astype("f4")
    result = topsvd.svd(X, shape[1], center=True)
    assert [plan["precision"] for plan in plans()] == [precision]
    assert_contract(X, result, center=True)


def test_auto_turns_to_the_gram_matrix_when_the_spectrum_proves_flat(rng, plans):
    X = rng.normal(size=(3000, 700))
    X[::78] = 40 * planted(39, 700, 0.5 ** np.arange(39))  # The rows that a sample would take.
    result = topsvd.svd(X, 2)
    assert_contract(X, result)
    assert [plan["step"] for plan in plans()][:2] == ["krylov", "gram"]
    assert result.method == "gram"


def test_tall_float64_with_a_wide_range_of_values():
    X = planted(9000, 400, 0.7 ** np.arange(400))
    for k in (5, 25):
        assert_contract(X, topsvd.svd(X, k, method="gram", center=True), center=True)


@every_method
@pytest.mark.parametrize("energy", [0.1, 0.6, 0.97])
def test_energy_keeps_the_fewest_components(energy, method):
    values = SPECTRA["slow"](80)
    X = planted(200, 80, values)
    result = topsvd.svd(X, energy=energy, method=method)
    assert len(result.s) == np.searchsorted(np.cumsum(values**2), energy * (values**2).sum()) + 1
    assert_contract(X, result)


@every_method
def test_energy_one_is_the_numerical_rank(method):
    assert len(topsvd.svd(planted(90, 70, [3, 2, 1e-6]), energy=1, method=method).s) == 3
    assert len(topsvd.svd(np.zeros((9, 7)), energy=1, method=method).s) == 1


@iterative
def test_a_good_start_saves_passes(method):
    X = planted(600, 400, np.r_[np.linspace(1, 0.9, 8), np.linspace(0.6, 0, 392)])
    cold = topsvd.svd(X, 8, method=method)
    warm = topsvd.svd(X, 8, method=method, start=cold.Vt)
    assert_contract(X, warm)
    assert warm.passes < cold.passes


@iterative
def test_an_exact_start_cannot_hide_the_top(method):
    X = planted(300, 200, SPECTRA["slow"](200))
    assert_contract(X, topsvd.svd(X, 4, method=method, start=np.linalg.svd(X).Vh[1:5]))


@iterative
def test_a_cap_gives_the_best_so_far_and_a_warning(rng, method):
    X = rng.normal(size=(400, 300))
    with pytest.warns(topsvd.ConvergenceWarning, match="residual is .* raise max_passes"):
        result = topsvd.svd(X, 5, method=method, max_passes=5)
    assert not result.converged
    assert result.passes <= 5
    assert_contract(X, result, must_converge=False)


@every_method
def test_same_seed_same_bits_and_nothing_else_touched(table, method):
    before, state = table.copy(), np.random.get_state()[1].copy()  # noqa: NPY002
    first, second = (topsvd.svd(table, 5, method=method, random_state=3) for _ in range(2))
    for a, b in zip(first, second, strict=True):
        assert_array_equal(a, b)
    assert_array_equal(table, before)
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@every_method
def test_progress_reports_every_pass(table, method):
    records = []
    result = topsvd.svd(table, 3, method=method, progress=records.append)
    assert [record.passes for record in records] == list(range(1, result.passes + 1))
    assert records[-1].bytes_read == result.passes * table.nbytes
    assert records[-1].residual <= 1e-6


def test_progress_bar(table, capsys):
    result = topsvd.svd(table, 3, method="krylov", progress=True)
    last = capsys.readouterr().err.split("\r")[-1]
    assert f"{result.passes} passes" in last
    assert "B read, residual" in last


def test_reconstruct_is_in_the_units_of_x(table):
    assert_allclose(topsvd.svd(table, 40, center=True, scale=True).reconstruct(), table, atol=1e-9)
    without_u = topsvd.svd(table, 2, compute_u=False)
    assert without_u.U is None
    with pytest.raises(ValueError, match="compute_u"):
        without_u.reconstruct()


@pytest.mark.parametrize("offset", [0, 0.01, 3])
@pytest.mark.parametrize("decay", [0.8, 1.2, 1.8, 2])
@pytest.mark.parametrize("tol", [None, 0])
@pytest.mark.parametrize("repeats", [1, 20])
def test_a_float_gram_matrix_is_refined_for_small_values(decay, offset, tol, repeats, plans):
    X = planted(4000 // repeats, 260, np.arange(1.0, 151) ** -decay).repeat(repeats, axis=0)
    X = (X + offset).astype("f4")
    result = topsvd.svd(X, 20, method="gram", center=True, tol=tol)
    assert_contract(X, result, center=True, tol=tol)
    first, *later = plans()
    assert (first["step"], first["precision"]) == ("gram", "float32")
    if decay != 1.2:  # Which is on the edge.
        assert [plan["step"] for plan in later[:1]] == ["refine"] * (decay > 1)
    if decay < 2:
        assert result.passes <= 4
        assert all(not plan["pairs"].startswith("0:") for plan in later)


def test_auto_looks_at_the_spectrum_when_the_choice_is_close(rng):
    noise = rng.standard_normal((30_000, 600), "f4")
    steep = noise * np.arange(1, 601, dtype="f4") ** -1.5
    assert [topsvd.svd(X, 12).method for X in (noise, steep)] == ["gram", "krylov"]
    steep[0, 7] = np.nan  # In the sample too.
    with pytest.raises(ValueError, match="row 0, column 7"):
        topsvd.svd(steep, 12)


@pytest.mark.parametrize("seed", range(400))
def test_a_slice_of_the_stress_run(seed):
    run_case(seed)


@pytest.mark.parametrize("seed", range(4))
def test_an_exact_start_on_a_flat_spectrum_keeps_residuals_honest(seed):
    """Its images add almost nothing new, so each block is nearly dependent."""
    X = planted(800, 900, SPECTRA["flat"](200), seed)
    start = topsvd.svd(X, 8, method="gram", center=True).Vt
    assert_contract(X, topsvd.svd(X, 8, method="krylov", center=True, start=start), center=True)


@pytest.mark.parametrize("k", [2, 8])
def test_a_start_from_most_of_the_rows_costs_no_more_than_none(k):
    X = planted(2000, 500, np.arange(1.0, 401) ** -0.5)
    start = topsvd.svd(X[:1950], k).Vt
    cold, warm = (topsvd.svd(X, k, method="krylov", start=given) for given in (None, start))
    assert_contract(X, warm)
    assert warm.passes <= cold.passes
