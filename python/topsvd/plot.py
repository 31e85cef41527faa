"""Pictures of a fitted model. Needs matplotlib: ``pip install "topsvd[plot]"``."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from topsvd._request import integer as _integer
from topsvd._summary import feature_names as _feature_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from topsvd._native import Array

__all__ = ["biplot", "scores", "scree"]

_MOST_CLASSES = 20
_LONGEST_NAME = 44
_ARROW_COLOR = "#9c1c1c"


def scree(model: Any, *, ax: Axes | None = None) -> Axes:
    """Each component's share of the variance as a bar, and their running total as a line."""
    _require_fitted(model)
    shares = model.explained_variance_ratio_
    if shares is None:
        raise ValueError("a model of a LinearOperator has no shares of variance; fit an array")
    ax = _axes(ax)
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    numbers = np.arange(1, len(shares) + 1)
    ax.bar(numbers, shares, label="each component")
    marker = "o" if len(shares) <= 40 else None
    ax.plot(numbers, np.cumsum(shares), color="C1", marker=marker, ms=4, label="cumulative")
    ax.set(xlabel="Component", ylabel="Share of variance", ylim=(0, 1.03))
    ax.set_xlim(0.4, len(shares) + 0.6)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False)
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
    points = _points(model, X, components)
    labels = None if y is None else np.asarray(y)
    if labels is not None and labels.shape != (len(points),):
        raise ValueError(f"y has shape {labels.shape}; it needs one entry for each row of X")
    ax = _axes(ax)
    size = float(np.clip(8000 / len(points), 2, 20))
    style: dict[str, Any] = {"s": size, "alpha": 0.7, "linewidths": 0}
    if labels is None:
        ax.scatter(*points.T, **style)
    elif labels.dtype.kind in "iuf" and len(np.unique(labels)) > _MOST_CLASSES:
        ax.figure.colorbar(ax.scatter(points[:, 0], points[:, 1], c=labels, **style), ax=ax)
    else:
        labels = labels.astype(str) if labels.dtype == object else labels
        classes = np.unique(labels)
        for i, label in enumerate(classes):
            marker = "o^"[i // 10 % 2]
            ax.scatter(*points[labels == label].T, label=str(label), marker=marker, **style)
        if len(classes) <= _MOST_CLASSES:
            ax.legend(markerscale=(20 / size) ** 0.5, fontsize="small", framealpha=0.7)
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
    """`scores`, with a named arrow for each of the `n_features` largest loadings."""
    n_features = _integer("n_features", n_features, 1)
    ax = scores(model, X, y, components=components, ax=ax)
    loadings = model.loadings_[list(components)].T.astype(np.float64)
    chosen = np.argsort(-np.hypot(*loadings.T), kind="stable")[:n_features]
    reach = np.array([np.abs(ax.get_xlim()).max(), np.abs(ax.get_ylim()).max()])
    tips = loadings[chosen] / (np.abs(loadings[chosen] / reach).max() or 1) * 0.7
    ax.set(xlim=(-1.7 * reach[0], 1.7 * reach[0]), ylim=(-reach[1], reach[1]))
    names = _feature_names(model)
    arrow = {"arrowstyle": "->", "color": _ARROW_COLOR, "shrinkA": 0, "shrinkB": 0}
    leader = {"arrowstyle": "-", "color": "0.6", "linewidth": 0.5, "shrinkB": 0}
    # Names stand in a column on each side, in the order of their arrows, so none hides another.
    for side in (-1, 1):
        own = np.flatnonzero((tips[:, 0] >= 0) == (side > 0))
        own = own[np.argsort(tips[own, 1])]
        heights = _spread_out(tips[own, 1] / reach[1]) * reach[1]
        for i, height in zip(own, heights, strict=True):
            ax.annotate("", tuple(tips[i]), (0, 0), arrowprops=arrow)
            ax.annotate(
                _wrapped(names[chosen[i]]),
                tuple(tips[i]),
                (side * 0.82 * reach[0], height),
                ha="left" if side > 0 else "right",
                va="center",
                fontsize="x-small",
                color=_ARROW_COLOR,
                parse_math=False,
                arrowprops=leader | {"relpos": (0 if side > 0 else 1, 0.5)},
                bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1},
            )
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError('topsvd.plot needs matplotlib: pip install "topsvd[plot]"') from error
    return pyplot.subplots(layout="constrained")[1]


def _require_fitted(model: Any) -> None:
    from sklearn.utils.validation import check_is_fitted

    check_is_fitted(model)


def _points(model: Any, X: Any, components: tuple[int, int]) -> Array:
    _require_fitted(model)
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
