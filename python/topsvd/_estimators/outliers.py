"""How far rows lie from a model: along its components, and away from them."""

from typing import Any

import numpy as np

from topsvd import _rows
from topsvd._native import Array, Projection

_ROWS_BEYOND_A_QUANTILE = 10


def t2_of_rows(gains: Array, model: Projection, block: Any, first: int, threads: int) -> Array:
    whitened = _rows.scores(model._replace(gains=gains), block, first, threads)
    return np.einsum("ij,ij->i", whitened, whitened, dtype=np.float64)


def q_of_rows(model: Projection, block: Any, first: int, threads: int) -> Array:
    return _rows.distances(model, block, first, threads, standardized=True) ** 2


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
