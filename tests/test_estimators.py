"""PCA and TruncatedSVD, against scikit-learn's and beyond them."""

import inspect

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import topsvd
from contract import planted

NAMES = ["PCA", "TruncatedSVD", "IncrementalPCA"]


@parametrize_with_checks([getattr(topsvd, name)(2) for name in NAMES])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", NAMES)
def test_every_argument_and_attribute_of_scikit_learns(table, name):
    ours, theirs = (getattr(module, name)(2).fit(table) for module in (topsvd, decomposition))
    assert set(inspect.signature(type(theirs)).parameters) <= set(ours.get_params())
    public = [key for key in dir(theirs) if not key.startswith("_") and hasattr(theirs, key)]
    assert [key for key in public if not hasattr(ours, key)] == []


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("n_components", [4, None, 0.8, "mle"])
def test_pca_means_what_scikit_learns_does(table, n_components, whiten):
    ours = topsvd.PCA(n_components, whiten=whiten).fit(table)
    theirs = decomposition.PCA(n_components, whiten=whiten, svd_solver="full").fit(table)
    for name in vars(theirs):
        if name.endswith("_"):
            assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-7, err_msg=name)
    scores = theirs.transform(table)
    assert_allclose(ours.transform(table), scores, atol=1e-6)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-6)
    # Whitening changes the scores, not the Gaussian model, though in scikit-learn it changes both.
    plain = theirs.set_params(whiten=False)
    calls = {"score_samples": [table], "score": [table], "get_covariance": [], "get_precision": []}
    for name, given in calls.items():
        assert_allclose(getattr(ours, name)(*given), getattr(plain, name)(*given), atol=1e-6)


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_truncated_svd_means_what_scikit_learns_does(table, store):
    ours = topsvd.TruncatedSVD(4, tol=1e-10).fit(store(table))
    theirs = decomposition.TruncatedSVD(4, algorithm="arpack").fit(store(table))
    for name in vars(theirs):
        if name.endswith("_"):
            assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-7, err_msg=name)


@pytest.mark.parametrize("solver", ["arpack", "covariance_eigh", "randomized", "full"])
def test_scikit_learns_solver_names(table, solver):
    values = topsvd.PCA(3, svd_solver=solver).fit(table).singular_values_
    assert_allclose(values, np.linalg.svd(table - table.mean(axis=0)).S[:3], rtol=1e-6)


def test_capped_power_steps_tell_the_truth_without_a_warning(rng):
    X = rng.normal(size=(300, 200))
    assert not topsvd.PCA(3, svd_solver="randomized", iterated_power=1).fit(X).converged_
    assert not topsvd.TruncatedSVD(3, n_iter=1).fit(X).converged_


def test_scale_matches_prcomp():
    """R's prcomp(iris[, 1:4], scale.=TRUE)$sdev."""
    model = topsvd.PCA(scale=True).fit(load_iris().data)
    assert_allclose(model.explained_variance_**0.5, [1.70836, 0.95605, 0.38309, 0.14393], atol=1e-5)


def test_grid_search_in_two_processes():
    pipeline = make_pipeline(topsvd.PCA(), LogisticRegression())
    search = GridSearchCV(pipeline, {"pca__n_components": [1, 3]}, n_jobs=2)
    assert search.fit(*load_iris(return_X_y=True)).best_params_ == {"pca__n_components": 3}


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("rows", [1, 100])
def test_set_output(table, library, rows):
    scores = topsvd.PCA(2).set_output(transform=library).fit(table).transform(table[:rows])
    assert type(scores).__module__.startswith(library)
    assert list(scores.columns) == ["pca0", "pca1"]


def test_fit_transform_projects_even_at_a_loose_tol(table):
    model = topsvd.PCA(5, svd_solver="randomized", tol=0.3)
    scores = model.fit_transform(table)
    assert_allclose(scores, (table - table.mean(axis=0)) @ model.components_.T, atol=1e-12)


@pytest.mark.parametrize("rows", [1, 300])
def test_transform_centres_before_it_multiplies(table, rows):
    X = (table + 1e5).astype("f4")
    model = topsvd.PCA(3, scale=True, whiten=True).fit(X)
    standard = (X - X.mean(axis=0, dtype="f8")) / model.scale_
    expected = standard @ model.components_.T / model.explained_variance_**0.5
    assert_allclose(model.transform(X[:rows]), expected[:rows], atol=1e-5)


def test_one_row_is_still_checked(table):
    model = topsvd.PCA(3).fit(table)
    with pytest.raises(ValueError, match="row 0, column 5"):
        model.transform(np.where(np.arange(40) == 5, np.nan, table[:1]))
    with pytest.raises(ValueError, match="39 features"):
        model.transform(table[:1, 1:])


def test_warm_start_hands_on_the_components_if_they_still_fit():
    X = planted(600, 400, np.r_[np.linspace(1, 0.9, 8), np.linspace(0.6, 0, 392)])
    model = topsvd.PCA(8, svd_solver="krylov", warm_start=True)
    cold, warm = (model.fit(X).n_iter_ for _ in range(2))
    assert warm < cold
    narrower = topsvd.PCA(8, svd_solver="krylov").fit(X[:, :300])
    assert np.array_equal(model.fit(X[:, :300]).components_, narrower.components_)


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("options", [{}, {"scale": True, "whiten": True}])
def test_reconstruction_error(table, store, options):
    model = topsvd.PCA(5, **options).fit(table)
    expected = np.linalg.norm(table - model.inverse_transform(model.transform(table)), axis=1)
    assert_allclose(model.reconstruction_error(store(table)), expected)


def test_scaled_loadings_are_correlations(table):
    model = topsvd.PCA(3, scale=True).fit(table)
    correlations = np.corrcoef(model.transform(table).T, table.T)[:3, 3:]
    assert_allclose(model.loadings_, correlations, atol=1e-6)


def test_summary_names_the_strongest_features():
    first = topsvd.PCA(2).fit(load_iris(as_frame=True).data).summary(1).splitlines()[1]
    assert first.split(None, 4) == ["PC1", "4.228", "92.5%", "92.5%", "petal length (cm) (+0.86)"]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_constant_data_gives_zeros(dtype):
    X = np.full((30, 6), 0.1, dtype)
    model = topsvd.PCA(3, whiten=True, scale=True).fit(X)
    assert_array_equal(model.explained_variance_ratio_, 0)
    assert_array_equal(model.transform(X), 0)
    assert np.isfinite(model.score(X))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_whitening_does_not_amplify_rounding(dtype):
    X = (planted(200, 10, [30, 10]) + 5).astype(dtype)
    deviations = topsvd.PCA(5, whiten=True).fit_transform(X).std(axis=0, ddof=1)
    assert_allclose(deviations, [1, 1, 0, 0, 0], atol=1e-4)


def test_columns_in_another_order_are_refused(table):
    frame = pd.DataFrame(table).add_prefix("x")
    with pytest.raises(ValueError, match="feature names"):
        topsvd.PCA(2).fit(frame).transform(frame.iloc[:, ::-1])


@pytest.mark.parametrize(
    "model",
    [
        topsvd.PCA(5, svd_solver="arpack"),
        topsvd.PCA(5, svd_solver="covariance_eigh"),
        topsvd.TruncatedSVD(5, algorithm="arpack"),
    ],
    ids=repr,
)
def test_a_solver_that_is_exact_in_scikit_learn_is_exact_here(rng, model):
    X = rng.normal(size=(1500, 400)) * np.linspace(0.1, 1, 400)
    assert model.fit(X).residuals_.max() < 100 * np.finfo(float).eps * model.singular_values_[0]
