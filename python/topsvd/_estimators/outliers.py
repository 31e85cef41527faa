"""How far rows lie from a model: along its components, and away from them."""

from typing import Any

import numpy as np

from topsvd import _rows
from topsvd._native import Array, Projection

_ROWS_BEYOND_A_QUANTILE = 10


def t2_of_rows(gains: Array, model: Projection, block: Any, first: int, threads: int) -> Array:
    whitened = _rows.scores(model._replace(gains=gains), block, first, threads)
    return np.einsum("ij,ij->i", whitened, whitened)


def q_of_rows(model: Projection, block: Any, first: int, threads: int) -> Array:
    return _rows.apply(model, block, first, threads, "standardized")[1] ** 2


def as_if_left_out(t2: Array, q: Array) -> tuple[Array, Array]:
    """What each training row would score in a model of the other rows.

    A row pulls the model towards itself by its leverage, h = 1 / n + T2 / (n - 1). Without it, its
    residual is 1 / (1 - h) times as long. The formula for T2 is Sherman and Morrison's, and exact
    for fixed components.
    """
    n = len(t2)
    remaining = np.maximum(1 - 1 / n - t2 / (n - 1), 1 / n**2)
    return t2 * n * (n - 2) / (n - 1) ** 2 / remaining, q / remaining**2


def limit_of(values: Array, alpha: float) -> float:
    """What a share `alpha` of further values would exceed.

    Where too few lie beyond it to place a quantile, it is that of the scaled chi-squared
    distribution with their mean and variance (Box, 1954).
    """
    if alpha * len(values) >= _ROWS_BEYOND_A_QUANTILE or values.min() == values.max():
        return float(np.quantile(values, 1 - alpha, method="weibull"))
    from scipy.special import chdtri

    freedom = 2 / (values / values.mean()).var(ddof=1)
    return float(values.mean() * chdtri(freedom, alpha) / freedom)
