"""A fitted model's components, as a table to read."""

import html
from typing import Any, NamedTuple

import numpy as np

_FEATURES = "strongest features (in components_, not loadings_)"
_NOT_CONVERGED = "The fit did not converge: see residuals_."


class Row(NamedTuple):
    name: str
    variance: float
    share: float
    cumulative: float
    features: str

    def cells(self) -> list[str]:
        shares = ("n/a" if np.isnan(x) else f"{x:.1%}" for x in (self.share, self.cumulative))
        return [self.name, f"{self.variance:.4g}", *shares, self.features]


_HEADER = ["component", "variance", "share", "cumulative", _FEATURES]


class Summary(str):
    """Text that also shows as itself at a prompt, and as a table in a notebook."""

    _rows: list[Row]
    _converged: bool

    def __repr__(self) -> str:
        return str(self)

    def to_frame(self) -> Any:
        """A pandas frame with the rows PC1, PC2 and so on."""
        import pandas as pd

        return pd.DataFrame(self._rows, columns=_HEADER).set_index("component")

    def _repr_html_(self) -> str:
        def line(tag: str, cells: list[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        body = "".join(line("td", row.cells()) for row in self._rows)
        note = "" if self._converged else f"<p>{_NOT_CONVERGED}</p>"
        # Notebooks would typeset what lies between two dollar signs.
        opening = '<table class="tex2jax_ignore mathjax_ignore">'
        return f"{opening}<thead>{line('th', _HEADER)}</thead><tbody>{body}</tbody></table>{note}"


def feature_names(model: Any) -> list[str]:
    numbered = (f"x{i}" for i in range(np.shape(model.components_)[1]))
    return [str(name) for name in getattr(model, "feature_names_in_", numbered)]


def summarize(model: Any, n_features: int) -> Summary:
    names, shares = feature_names(model), model.explained_variance_ratio_
    shares = np.full(len(model.components_), np.nan) if shares is None else shares
    rows = []
    for i, component in enumerate(model.components_):
        strongest = np.argsort(-np.abs(component), kind="stable")[:n_features]
        features = ", ".join(f"{names[j]} ({component[j]:+.2f})" for j in strongest)
        numbers = model.explained_variance_[i], shares[i], np.sum(shares[: i + 1])
        rows.append(
            Row(f"PC{i + 1}", float(numbers[0]), float(numbers[1]), float(numbers[2]), features)
        )
    layout = "{:<9}  {:>10}  {:>6}  {:>10}  {}"
    lines = [layout.format(*cells).rstrip() for cells in (_HEADER, *(row.cells() for row in rows))]
    summary = Summary("\n".join(lines if model.converged_ else [*lines, _NOT_CONVERGED]))
    summary._rows, summary._converged = rows, bool(model.converged_)
    return summary
