import itertools

import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer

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
