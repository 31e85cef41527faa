"""`missing="fit"`: regularised iterative PCA (Josse and Husson, 2012).

Each round fills the gaps with their expected values under a model, and fits the next model to the
filled table. Anderson's method accelerates the rounds. It blends models, not fills, so its memory
does not grow with the number of gaps.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from topsvd import _rows
from topsvd._anderson import Anderson
from topsvd._inputs.base import InMemory, Matrix
from topsvd._native import FLOAT32, Array, Projection, Request, contract, core, native, result_dtype
from topsvd._solve import Decomposition, decompose

_MOST_ROUNDS = 500
_STEPS_REMEMBERED = 10
_PASSES_FOR_A_ROUND = 8
"""With fewer left than this, no further round is begun."""
_MARGIN = 3
"""For what the steps so far have not shown of the distance that is left."""
_FILL_FLOOR = 1e-10
"""How nearly a fill can be known, as a share of the largest singular value."""


class _Table:
    """A float64 copy of X, and the models that fill its gaps.

    A model is one array, so that several can be blended. Its rows are the centre, the scale, the
    noise and then the signal's loadings. All are relative to the first fit's centre and scale, and
    to its largest singular value.
    """

    def __init__(self, block: Any, first: Decomposition, request: Request) -> None:
        self._block, self._first, self._request = block, first, request
        self._standardization = first.projection(request)
        self.unit = first.s[0] or 1.0
        self.entries = _rows.dense_rows(
            block, 0, block.shape[0], self._standardization.missing_code
        )
        gaps = np.isnan(self.entries)
        np.copyto(self.entries, first.centre, where=gaps)
        self._weights = np.ones(len(gaps)) if request.weights is None else request.weights
        self._samples, rank = request.samples_and_rank(block.shape)
        self._varies = (first.deviations > 0) & np.isfinite(first.scale)
        columns = int(self._varies.sum())
        rows = max(self._samples, int(np.count_nonzero(self._weights)))
        # With as many components as the table has dimensions, the last one stands for the noise.
        k = self._signals = max(min(request.k, columns - 1, round(rows) - request.center - 1), 0)
        # What is discarded has (n - 1 - k) (p - k) degrees of freedom. A filled gap takes up one.
        counts = np.minimum(gaps.sum(axis=1, where=self._varies), columns - k)
        taken = counts @ self._weights * (rows / self._samples)
        left = 1 - taken / max((rows - request.center - k) * (columns - k), 1)
        self._noise_values = max(min(rank, columns) - k, 1) * max(left, 0.01)

    def noise_of(self, found: Decomposition) -> float:
        """The typical singular value of the noise."""
        tail = math.hypot(found.frobenius_error, *found.s[self._signals :].tolist())
        return min(tail / math.sqrt(self._noise_values), found.s[0])

    def scale_of(self, model: Array) -> Array | None:
        return self._first.scale * model[1] if self._request.scales else None

    def model_of(self, found: Decomposition, near: Array | None) -> Array:
        """Loadings are defined only up to a rotation, so they are turned towards `near`'s."""
        first, request = self._first, self._request
        used = scale = np.ones_like(first.scale)
        if request.scale:
            used = found.scale / first.scale
            deviations = found.deviations * math.sqrt(self._samples / (self._samples - 1 or 1))
            scale = np.where(self._varies, deviations / first.scale, 1)
        noise = max(self.noise_of(found) / self.unit, _FILL_FLOOR**2)
        signal = np.sqrt(np.maximum((found.s / self.unit) ** 2 - noise**2, 0))
        loadings = signal[:, None] * found.Vt * used
        if request.center:
            loadings[:, ~self._varies] = 0
        if near is not None:
            U, _, Vt = np.linalg.svd(near[3:] @ loadings.T)
            loadings = U @ Vt @ loadings
        moved = (found.centre - first.centre) / first.scale / self.unit * math.sqrt(self._samples)
        return np.concatenate([[moved * request.center, scale, noise * used], loadings])

    def fill(self, model: Array) -> float:
        """Returns how far the standardized table moved."""
        given, noise = self._standardization, model[2].max()
        _, signal, Vt = np.linalg.svd(model[3:] * (noise / model[2]), full_matrices=False)
        moved = model[0] * (self.unit / math.sqrt(self._samples)) * given.units
        projection = Projection(
            Vt,
            None if given.centre is None else given.centre + moved,
            self._first.scale * (model[2] / noise) * self.unit,
            missing_code=given.missing_code,
            ridges=_rows.ridges(signal, noise),
        )
        changes = core.fill_gaps(
            native(self._block), projection, self.entries, self._request.threads
        )
        counted = self._weights > 0
        return math.sqrt(changes[counted] @ self._weights[counted])


def complete(
    matrix: Matrix, request: Request, report: Callable[[int, int, float], Any] | None
) -> Decomposition:
    if not isinstance(matrix, InMemory) or sp.issparse(matrix.block) or request.k == 0:
        raise ValueError(
            "missing='fit' needs an integer number of components and a dense array or frame in "
            "memory; give those, or use missing='mean'"
        )
    passes, progress = 0, math.inf

    def solved(table: Matrix, asked: Request) -> Decomposition:
        def tell(own: int, read: int, _residual: float) -> None:
            if report is not None:
                report(passes + own, read // own * (passes + own), progress)

        cap = None if request.max_passes is None else request.max_passes - passes
        return decompose(table, asked._replace(max_passes=cap), report and tell)

    found = solved(matrix, request)
    passes, dtype = found.passes, result_dtype(matrix.dtype)
    tol, floor = contract(request.tol, dtype)
    table = _Table(matrix.block, found, request)
    inner = request._replace(
        center_values=None if request.center_values is None else found.centre,
        scale=False,
        binomial_scale=False,
        missing=None,
        missing_value=None,
        tol=tol / 1000,
    )
    model, settled = table.model_of(found, None), False
    # The remembered steps may take about as much memory as the table.
    anderson = Anderson(min(max(matrix.shape[0] // (2 * len(model)), 2), _STEPS_REMEMBERED))
    for _ in range(_MOST_ROUNDS):
        if request.max_passes is not None and request.max_passes - passes < _PASSES_FOR_A_ROUND:
            break
        change = table.fill(model)
        asked = inner._replace(start=found.Vt, scale_values=table.scale_of(model))
        found = solved(InMemory(table.entries), asked)
        passes += found.passes
        image = table.model_of(found, model)
        model, distance = anderson.advance(model, image, change)
        if not (model[1:3] > 0).all():  # A blend may overshoot to a scale or a noise below zero.
            model = image
        distance *= _MARGIN * table.unit
        progress = distance / max(found.s[-1], found.resolution, 1e-300)
        if settled := distance <= tol * found.s[-1] + max(floor, _FILL_FLOOR) * found.s[0]:
            break
    found = found._replace(passes=passes, noise=table.noise_of(found)).judged_by(tol, floor)
    if dtype == FLOAT32:
        U = None if found.U is None else found.U.astype(dtype)
        found = found._replace(U=U, Vt=found.Vt.astype(dtype))
    return found if settled else found._replace(reason="fill_moving")
