"""A fitted model's components, as a table to read."""

from typing import Any

import numpy as np


class Summary(str):
    """Text that also shows as itself at a prompt."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def feature_names(model: Any) -> list[str]:
    numbered = (f"x{i}" for i in range(np.shape(model.components_)[1]))
    return [str(name) for name in getattr(model, "feature_names_in_", numbered)]


def summarize(model: Any, n_features: int) -> Summary:
    names, shares = feature_names(model), model.explained_variance_ratio_
    lines = [f"{'component':<9}  {'variance':>10}  {'share':>6}  cumulative  strongest features"]
    for i, component in enumerate(model.components_):
        strongest = np.argsort(-np.abs(component), kind="stable")[:n_features]
        features = ", ".join(f"{names[j]} ({component[j]:+.2f})" for j in strongest)
        share, total = (
            ("n/a", "n/a")
            if shares is None
            else (f"{shares[i]:.1%}", f"{shares[: i + 1].sum():.1%}")
        )
        variance = model.explained_variance_[i]
        lines.append(f"{f'PC{i + 1}':<9}  {variance:>10.4g}  {share:>6}  {total:>10}  {features}")
    if not model.converged_:
        lines.append("The fit did not converge: see residuals_.")
    return Summary("\n".join(line.rstrip() for line in lines))
