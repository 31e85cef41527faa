"""IncrementalPCA gives the batch answer."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import topsvd
from contract import planted, standardize


def streamed(batches, k):
    model = topsvd.IncrementalPCA(k)
    for batch in batches:
        model.partial_fit(batch)
    return model


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array, sp.csc_matrix, sp.coo_matrix])
@pytest.mark.parametrize("cuts", [[], [1, 2, 3, 5000], range(7, 9000, 450)])
def test_any_batches_in_any_order_with_a_large_drifting_mean(rng, cuts, store):
    X = rng.normal(size=(9000, 12)) * np.arange(1, 13) + 1e8 + np.linspace(0, 40, 9000)[:, None]
    batches = np.split(X, cuts)
    model = streamed([store(batches[i]) for i in rng.permutation(len(batches))], 5)
    batch = topsvd.PCA(5, tol=1e-12).fit(X)
    for name in ("components_", "explained_variance_ratio_", "noise_variance_", "mean_"):
        assert_allclose(getattr(model, name), getattr(batch, name), rtol=1e-9, atol=1e-10)
    assert_allclose(model.var_, X.var(axis=0))
    assert (model.n_samples_seen_, model.converged_) == (9000, True)


def test_one_row_at_a_time(table):
    expected = topsvd.PCA(3).fit(table).components_
    assert_allclose(streamed(table[:, None], 3).components_, expected, atol=1e-8)


def test_small_components_of_ill_conditioned_data():
    X = planted(10_000, 12, 10.0 ** -np.arange(12))
    values = streamed(np.split(X, 20), 12).singular_values_
    assert_allclose(values, np.linalg.svd(standardize(X, True), compute_uv=False), rtol=1e-3)


@pytest.mark.parametrize("unit", [1e-300, 1e-150, 1e150, 1e300])
@pytest.mark.parametrize("batches", [3, 40])
def test_units_whose_squares_are_out_of_range(unit, batches):
    X = planted(280, 37, 1 / np.arange(1.0, 38)) + 5
    model = topsvd.IncrementalPCA(5)
    for batch in np.array_split(X * unit, batches):
        values = model.partial_fit(batch).singular_values_
    exact = np.linalg.svd(standardize(X, True), compute_uv=False)[:5]
    assert_allclose(values / unit, exact, rtol=1e-9)


def test_results_follow_later_batches(table):
    model = streamed([table[:100]], 3)
    early = model.singular_values_
    assert (model.partial_fit(table[100:]).singular_values_ > early).all()


@pytest.mark.parametrize("bad", [np.ones((5, 39)), np.r_[np.ones((9000, 40)), [[np.nan] * 40]]])
def test_a_refused_batch_changes_nothing(table, bad):
    model = streamed([table], 3)
    with pytest.raises(ValueError, match=r"39 features|row 9000"):
        model.partial_fit(bad)
    assert model.n_samples_seen_ == 300
    assert_array_equal(model.components_, streamed([table], 3).components_)


def test_concurrent_readers_see_one_solution(table):
    model = streamed([table], 3)
    with ThreadPoolExecutor(8) as pool:
        seen = list(pool.map(lambda _: model.components_, range(32)))
    assert all(components is seen[0] for components in seen)


def test_a_stream_that_is_read_after_every_batch_keeps_the_contract():
    X, model = planted(900, 200, np.arange(1.0, 201) ** -0.5), topsvd.IncrementalPCA(6)
    for end in range(15, 901, 15):
        exact = np.linalg.svd(standardize(X[:end], True), compute_uv=False)[:6]
        assert_allclose(model.partial_fit(X[end - 15 : end]).singular_values_, exact, rtol=1e-6)
        assert model.converged_


def test_work_follows_the_entries_of_a_huge_sparse_batch():
    X = sp.csr_array(([3.0, 2, 1], ([0, 7, 99_999], [5, 9, 70_000])), (100_000, 100_000))
    assert_allclose(topsvd.IncrementalPCA(2).fit(X).singular_values_, [3, 2], rtol=1e-4)


@pytest.mark.parametrize("kind", [sp.coo_array, sp.csr_array])
def test_repeated_small_integers_do_not_wrap(kind):
    parts = ([0, 0, 1], [0, 0, 1]) if kind is sp.coo_array else ([0, 0, 1], [0, 2, 3])
    data = np.array([100, 100, 1], "i1")
    X = kind((data, parts) if kind is sp.coo_array else (data, *parts), (2, 2))
    assert_allclose(topsvd.IncrementalPCA(1).partial_fit(X).mean_, [100, 0.5])


def test_a_sketch_is_bounded_and_says_that_it_is_approximate():
    X = planted(2100, 4200, 0.9 ** np.arange(100))
    model = streamed(np.split(X, 7), 5)
    exact = topsvd.svd(X, 5, center=True, tol=1e-12).s
    assert not model.converged_
    assert (np.abs(model.singular_values_ - exact) <= model.residuals_).all()
    assert (model.residuals_ < 0.01 * exact).all()
    assert len(model._stream.rows()) == 2 * 5 + 32


def test_signs_follow_the_rule_after_rounding_to_float32(rng):
    X = np.outer(rng.normal(size=1000), [-1, 1]).astype("f4")
    X[X[:, 1].argmax(), 1] *= 1 + 2e-7
    first, second = topsvd.IncrementalPCA(1).fit(X).components_[0]
    assert first == -second > 0


@pytest.mark.parametrize("size", [100, 1_200])
def test_a_sketch_of_sparse_batches_keeps_as_much_as_one_of_dense_batches(rng, size):
    words = (8_000 ** rng.random((3_600, 30))).astype(int)
    X = sp.csr_array((np.ones(words.size), words.ravel(), np.arange(3_601) * 30), (3_600, 8_000))
    X = X @ sp.diags_array(np.log(2 + np.arange(8_000.0)))
    batches = [X[first : first + size] for first in range(0, 3_600, size)]
    sparse = topsvd.IncrementalPCA(10).fit(iter(batches))
    dense = topsvd.IncrementalPCA(10).fit(batch.toarray() for batch in batches)
    assert (sparse.singular_values_ >= 0.99 * dense.singular_values_).all()
