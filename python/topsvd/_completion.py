"""`missing="fit"`: fills the gaps from the rank-k model, which is fitted to the filled table.

That is a fixed-point iteration, the EM algorithm of Kiers (1997). Anderson's method (Walker and Ni,
2011) accelerates it, and gives way to a plain step wherever it makes the fit worse.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from topsvd import _rows
from topsvd._inputs.base import InMemory, Matrix
from topsvd._native import Array, Request, contract, result_dtype
from topsvd._solve import Decomposition, decompose

_MOST_ROUNDS = 500
_STEPS_REMEMBERED = 8
_PASSES_FOR_A_ROUND = 8
"""With fewer left than this, no further round is begun."""


class _Anderson:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._images: list[Array] = []
        self._moves: list[Array] = []

    def next_point(self, image: Array, move: Array) -> Array:
        """The blend of recent images whose moves cancel best."""
        self._images = [*self._images[-_STEPS_REMEMBERED:], image]
        self._moves = [*self._moves[-_STEPS_REMEMBERED:], move]
        if len(self._moves) == 1:
            return image
        changes = np.diff(self._moves, axis=0)
        changes /= (sizes := np.maximum(_rows.lengths(changes), 1e-300))[:, None]
        weights = np.linalg.lstsq(changes @ changes.T, changes @ move, rcond=1e-12)[0] / sizes
        return image - weights @ np.diff(self._images, axis=0)


class _Table:
    """A copy of X whose gaps can be written."""

    def __init__(self, block: Any, missing_code: float) -> None:
        self.entries = np.empty(block.shape, result_dtype(block.dtype))
        for first, rows in _rows.dense_slices(block, missing_code):
            self.entries[first : first + len(rows)] = rows
        self.gaps = np.flatnonzero(np.isnan(self.entries))
        self.rows, self.columns = np.divmod(self.gaps, block.shape[1])

    def fill(self, values: Array) -> None:
        self.entries.ravel()[self.gaps] = values

    def modelled(self, found: Decomposition, request: Request) -> Array:
        """The model's own values in the gaps."""
        model = found.projection(request)._replace(components=found.Vt.astype(np.float64))
        scores = _rows.scores(model, self.entries, 0, request.threads)
        values = np.zeros(len(self.gaps))
        for column, component in zip(scores.T.copy(), model.components, strict=True):
            values += column[self.rows] * component[self.columns]
        values *= found.scale[self.columns]
        return values + found.centre[self.columns] if request.centers else values


def complete(
    matrix: Matrix, request: Request, report: Callable[[int, int, float], Any] | None
) -> Decomposition:
    if not isinstance(matrix, InMemory) or sp.issparse(matrix.block) or request.k == 0:
        raise ValueError(
            "missing='fit' needs an integer number of components and a dense array or frame in "
            "memory; give those, or use missing='mean'"
        )
    passes, distance = 0, np.inf

    def solved(table: Matrix, asked: Request) -> Decomposition:
        def tell(own: int, read: int, _residual: float) -> None:
            if report is not None:
                report(passes + own, read // own * (passes + own), distance)

        cap = None if request.max_passes is None else request.max_passes - passes
        return decompose(table, asked._replace(max_passes=cap), tell)

    found = solved(matrix, request)
    table = _Table(matrix.block, found.projection(request).missing_code)
    tol, floor = contract(request.tol, table.entries.dtype)
    inner = request._replace(missing=None, missing_value=None, tol=tol / 10)
    if request.binomial_scale:  # A fitted dosage may stray outside [0, 2].
        inner = inner._replace(binomial_scale=False, scale_values=found.scale)
    units = 1 / found.scale[table.columns]
    if request.weights is not None:
        units *= np.sqrt(request.weights[table.rows])
    point = plain = found.centre[table.columns]
    table.fill(point)
    anderson, error = _Anderson(), np.inf
    for _ in range(_MOST_ROUNDS):
        passes += found.passes
        if point is not plain and found.frobenius_error > error * (1 + tol):
            anderson.forget()
            point, error = plain, np.inf
        else:
            plain, error = table.modelled(found, inner), found.frobenius_error
            move = (plain - point) * units
            size = float(_rows.lengths(move[None])[0])
            distance = size / max(found.s[-1], found.resolution, 1e-300)
            if size <= tol * found.s[-1] + floor * found.s[0]:
                return found._replace(passes=passes).judged_by(tol, floor)
            point = anderson.next_point(plain, move)
        if request.max_passes is not None and request.max_passes - passes < _PASSES_FOR_A_ROUND:
            break
        table.fill(point)
        found = solved(InMemory(table.entries), inner._replace(start=found.Vt))
    else:
        passes += found.passes
    return found._replace(passes=passes, reason="fill_moving")
