"""Pictures of a fitted model, or of a pipeline that ends in one.

They need matplotlib: ``pip install "topsvd[plot]"``.
"""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from topsvd._request import integer as _integer
from topsvd._summary import feature_names as _feature_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from topsvd._native import Array

__all__ = ["biplot", "outliers", "scores", "scree"]

_MOST_CLASSES = 20
_LONGEST_NAME = 44
_ARROW_COLOR = "#9c1c1c"


def scree(model: Any, *, ax: Axes | None = None) -> Axes:
    """Each component's share of the variance as a bar, and their running total as a line."""
    shares = _last_step(model).explained_variance_ratio_
    if shares is None:
        raise ValueError("a model of a LinearOperator has no shares of variance; fit an array")
    ax = _axes(ax)
    from matplotlib.ticker import MaxNLocator

    numbers = np.arange(1, len(shares) + 1)
    ax.bar(numbers, shares, label="each component")
    # The total has a scale of its own. On the bars' it would flatten them, and hide their elbow.
    line: dict[str, Any] = {"color": "C1", "marker": "o" if len(shares) <= 40 else None, "ms": 4}
    line |= {"transform": ax.get_xaxis_transform(), "clip_on": False, "scaley": False}
    ax.plot(numbers, np.cumsum(shares), label="cumulative (right scale)", **line)
    top = 1.15 * float(np.max(shares, initial=0)) or 1.0
    ax.set(xlabel="Component", ylabel="Share of variance", ylim=(0, top))
    right = ax.secondary_yaxis("right", functions=_scaling(top))
    right.set_ylabel("Cumulative share")
    right.yaxis.set_major_formatter(_percent)
    ax.set_xlim(0.4, len(shares) + 0.6)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(_percent)
    ax.legend(frameon=False, loc="center right")
    return ax


def scores(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    components: tuple[int, int] = (0, 1),
    ax: Axes | None = None,
) -> Axes:
    """X's rows on two components, counted from 0. `y` colours them by class or by value."""
    ax, model = _scatter(_points(model, X, components), y, ax), _last_step(model)
    ax.set(xlabel=_axis_title(model, components[0]), ylabel=_axis_title(model, components[1]))
    return ax


def biplot(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    components: tuple[int, int] = (0, 1),
    n_features: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """`scores`, with a named arrow for each of the `n_features` largest loadings.

    The loadings are read on the top and right axes. Both directions have one scale.
    """
    n_features = _integer("n_features", n_features, 1)
    ax = scores(model, X, y, components=components, ax=ax)
    loadings = _last_step(model).loadings_[list(components)].T.astype(np.float64)
    chosen = np.argsort(-np.hypot(*loadings.T), kind="stable")[:n_features]
    # Both axes take one scale, or the angles between the arrows would mean nothing.
    radius = max(np.abs(ax.get_xlim()).max() / 1.7, np.abs(ax.get_ylim()).max() / 1.45)
    extent = np.array([radius, 1.45 * radius])
    stretch = 0.7 / (np.abs(loadings[chosen] / extent).max() or 1)
    tips = loadings[chosen] * stretch
    units = _scaling(stretch)
    top = ax.secondary_xaxis("top", functions=units)
    right = ax.secondary_yaxis("right", functions=units)
    top.set_xlabel(f"Arrows: loading on PC{components[0] + 1}", color=_ARROW_COLOR)
    right.set_ylabel(f"Arrows: loading on PC{components[1] + 1}", color=_ARROW_COLOR)
    for scale in (top, right):
        scale.tick_params(colors=_ARROW_COLOR, labelsize="small")
    ax.set(xlim=(-1.7 * extent[0], 1.7 * extent[0]), ylim=(-extent[1], extent[1]), aspect="equal")
    names = _names(model)
    arrow = {"arrowstyle": "->", "color": _ARROW_COLOR, "shrinkA": 0, "shrinkB": 0}
    leader = {"arrowstyle": "-", "color": "0.6", "linewidth": 0.5, "shrinkB": 0}
    # Names stand in a column on each side, in the order of their arrows, so none hides another.
    for side in (-1, 1):
        own = np.flatnonzero((tips[:, 0] >= 0) == (side > 0))
        own = own[np.argsort(tips[own, 1])]
        heights = _spread_out(tips[own, 1] / extent[1]) * extent[1]
        for i, height in zip(own, heights, strict=True):
            ax.annotate("", tuple(tips[i]), (0, 0), arrowprops=arrow)
            ax.annotate(
                _wrapped(names[chosen[i]]),
                tuple(tips[i]),
                (side * 0.82 * extent[0], height),
                ha="left" if side > 0 else "right",
                va="center",
                fontsize="x-small",
                color=_ARROW_COLOR,
                parse_math=False,
                arrowprops=leader | {"relpos": (0 if side > 0 else 1, 0.5)},
                bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1},
            )
    return ax


def outliers(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    alpha: float = 0.05,
    reference: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Each row's T2 against its Q statistic, with the limits that ordinary rows give for `alpha`.

    Those rows are `reference`, or X if it is the training set. Rows under test never set the
    limits, since outliers among them would raise those. So other X without a `reference` gets none.
    """
    last = _last_step(model)
    if not hasattr(last, "outlier_limits"):
        raise ValueError(f"{type(last).__name__} has no outlier scores; fit a PCA")
    measures = last._outlier_scores(_prepared(model, X))
    if reference is None and last._are_training_rows(measures[0]):
        reference = X
    limits = None if reference is None else last.outlier_limits(_prepared(model, reference), alpha)
    ax = _scatter(np.column_stack(measures), y, ax)
    style: dict[str, Any] = {"color": _ARROW_COLOR, "linestyle": "--", "linewidth": 1}
    title = "For limits, give ordinary rows as reference="
    if limits is not None:
        ax.axvline(limits[0], **style)
        ax.axhline(limits[1], **style)
        title = f"Dashed: the limits that {100 * alpha:.3g}% of ordinary rows exceed"
    ax.set(
        xlabel="Hotelling's T² (within the model)", ylabel="Q (distance from the model, squared)"
    )
    ax.set_title(title, size="medium")
    ax.set(xlim=(0, None), ylim=(0, None))
    return ax


def _scaling(unit: float) -> tuple[Any, Any]:
    """For a second axis, on which `unit` of the first reads as 1."""
    return lambda value: value / unit, lambda value: value * unit


def _percent(share: float, _position: float) -> str:
    return f"{100 * share:.3g}%"


def _scatter(points: Array, y: Any, ax: Axes | None) -> Axes:
    labels = None if y is None else np.asarray(y)
    if labels is not None and labels.shape != (len(points),):
        raise ValueError(f"y has shape {labels.shape}; it needs one entry for each row of X")
    ax, title = _axes(ax), str(getattr(y, "name", None) or "y")
    size = float(np.clip(8000 / len(points), 2, 20))
    style: dict[str, Any] = {"s": size, "alpha": 0.7, "linewidths": 0}
    if labels is None:
        ax.scatter(*points.T, **style)
    elif labels.dtype.kind in "iuf" and len(np.unique(labels)) > _MOST_CLASSES:
        dots = ax.scatter(points[:, 0], points[:, 1], c=labels, **style)
        ax.figure.colorbar(dots, ax=ax).set_label(title, parse_math=False)
    else:
        labels = labels.astype(str) if labels.dtype == object else labels
        classes, members = np.unique(labels, return_inverse=True)
        groups = [
            ax.scatter(*points[members == i].T, label=str(label), marker="o^"[i // 10 % 2], **style)
            for i, label in enumerate(classes)
        ]
        if len(classes) <= _MOST_CLASSES:
            # matplotlib would hide a label that starts with an underscore, so they are set after.
            blanks, scale = [" "] * len(groups), (20 / size) ** 0.5
            legend = ax.legend(groups, blanks, markerscale=scale, fontsize="small", framealpha=0.7)
            legend.set_title(title)
            for text, label in zip(
                [legend.get_title(), *legend.texts], [title, *classes], strict=True
            ):
                text.set(text=str(label), parse_math=False)
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError('topsvd.plot needs matplotlib: pip install "topsvd[plot]"') from error
    return pyplot.subplots(layout="constrained")[1]


def _last_step(model: Any) -> Any:
    from sklearn.utils.validation import check_is_fitted

    if hasattr(model, "steps"):
        return _last_step(model[-1])
    check_is_fitted(model)
    if not hasattr(model, "components_"):
        raise ValueError(f"{type(model).__name__} has no components; end the pipeline with the PCA")
    return model


def _prepared(model: Any, X: Any) -> Any:
    """X as the last step sees it."""
    if not hasattr(model, "steps"):
        return X
    return _prepared(model[-1], model[:-1].transform(X) if len(model) > 1 else X)


def _names(model: Any) -> list[str]:
    earlier = [step for _, step in getattr(model, "steps", [])[:-1]]
    if earlier and all(hasattr(step, "get_feature_names_out") for step in earlier):
        return [str(name) for name in model[:-1].get_feature_names_out()]
    return _feature_names(_last_step(model))


def _points(model: Any, X: Any, components: tuple[int, int]) -> Array:
    model, X = _last_step(model), _prepared(model, X)
    count = len(model.components_)
    if len(components) != 2 or not all(0 <= i < count for i in components):
        raise ValueError(
            f"components={components} must be two indices from 0, and the model has {count}"
        )
    return np.asarray(model.transform(X))[:, list(components)]


def _axis_title(model: Any, component: int) -> str:
    shares = model.explained_variance_ratio_
    share = "" if shares is None else f" ({shares[component]:.1%} of variance)"
    return f"PC{component + 1}{share}"


def _wrapped(name: str) -> str:
    short = name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
    half = _LONGEST_NAME // 2
    lines = textwrap.wrap(short, half)
    return "\n".join(lines if len(lines) <= 2 else [short[:half], short[half:]])


def _spread_out(heights: Array) -> Array:
    """Moves ascending heights in (-1, 1) apart, to leave two lines of text room."""
    if len(heights) == 0:
        return heights
    steps = min(0.15, 1.8 / len(heights)) * np.arange(len(heights))
    lifted = np.maximum.accumulate(heights - steps)
    lifted -= (lifted + steps - heights).mean()
    return np.clip(lifted, -0.92, 0.92 - steps[-1]) + steps
