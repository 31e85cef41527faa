import itertools

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import topsvd


@pytest.fixture
def fitted():
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    X = X.add_suffix(" of the cell nuclei in the image")
    yield topsvd.PCA(5, scale=True).fit(X), X, y
    pyplot.close("all")


def test_scree_draws_shares_on_the_given_axes(fitted):
    model, ax = fitted[0], pyplot.subplots()[1]
    assert topsvd.plot.scree(model, ax=ax) is ax
    assert_allclose([bar.get_height() for bar in ax.patches], model.explained_variance_ratio_)
    assert_allclose(ax.lines[0].get_ydata(), model.explained_variance_ratio_.cumsum())


def test_scores_draws_each_class(fitted):
    model, X, y = fitted
    ax = topsvd.plot.scores(model, X, y, components=(2, 0))
    assert_allclose(ax.collections[1].get_offsets(), model.transform(X)[y == 1][:, [2, 0]])
    assert ax.get_ylabel() == "PC1 (44.3% of variance)"


def test_biplot_keeps_long_names_apart_and_in_the_picture(fitted):
    ax = topsvd.plot.biplot(*fitted)
    ax.figure.canvas.draw()
    boxes = [text.get_bbox_patch().get_window_extent() for text in ax.texts if text.get_text()]
    assert len(boxes) == 10
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_a_missing_component_is_refused(fitted):
    with pytest.raises(ValueError, match="the model has 5"):
        topsvd.plot.scores(*fitted, components=(0, 5))


def test_outliers_draws_both_measures_and_their_limits(fitted):
    model, X, _ = fitted
    ax = topsvd.plot.outliers(model, X, alpha=0.1)
    assert_allclose(
        ax.collections[0].get_offsets().T, [model.hotelling_t2(X), model.q_statistic(X)]
    )
    limits = ax.lines[0].get_xdata()[0], ax.lines[1].get_ydata()[0]
    assert limits == model.outlier_limits(X, 0.1)


def test_the_scree_shows_the_elbow_on_a_linear_scale(fitted):
    ax = topsvd.plot.scree(topsvd.PCA(50).fit(load_digits().data))
    assert ax.get_yscale() == "linear"
    assert ax.patches[0].get_height() > 0.8 * ax.get_ylim()[1]


def test_the_biplot_keeps_angles(fitted):
    ax = topsvd.plot.biplot(*fitted, components=(0, 4))
    ax.figure.canvas.draw()
    across, up = np.diff(ax.transData.transform([(0, 0), (1, 1)]), axis=0)[0]
    assert across == pytest.approx(up)
    for dots in ax.collections:
        assert all(ax.bbox.contains(*dot) for dot in ax.transData.transform(dots.get_offsets()))


def test_rows_under_test_never_set_the_limits(fitted):
    model, X, _ = fitted
    odd = X[:48] * 3
    assert len(topsvd.plot.outliers(model, odd).lines) == 0
    ax = topsvd.plot.outliers(model, odd, reference=X)
    assert (ax.lines[0].get_xdata()[0], ax.lines[1].get_ydata()[0]) == model.outlier_limits(X)


def test_a_pipeline_and_labels_that_stay_text(fitted):
    _, X, y = fitted
    pipeline = make_pipeline(StandardScaler(), topsvd.PCA(3)).fit(X)
    labels = y.map({0: "_$\\nope$", 1: "b"}).rename("$x_$")
    for draw in (topsvd.plot.outliers, topsvd.plot.biplot):
        ax = draw(pipeline, X, labels)
        ax.figure.canvas.draw()
        legend = ax.get_legend()
        texts = [text.get_text() for text in (legend.get_title(), *legend.texts)]
        assert texts == ["$x_$", "_$\\nope$", "b"]
    assert any("concav" in text.get_text() for text in ax.texts)
    assert len(topsvd.plot.scree(pipeline).patches) == 3


def test_the_arrows_scale_reads_their_loadings(fitted):
    ax = topsvd.plot.biplot(*fitted, n_features=1)
    ax.figure.canvas.draw()
    tip = ax.transData.transform(ax.texts[0].xy)
    read = ax.child_axes[0].transData.inverted().transform(tip)[0]
    assert abs(fitted[0].loadings_[0] - read).min() < 1e-9
