"""`covariates=`: decomposes what is left of X's columns after least squares.

With Q an orthonormal basis of the covariates, and X centred and filled, what is left is X - Q B
for the coefficients B = Q^T X. Its columns' squared lengths are those of X less those of B.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from topsvd import _rows
from topsvd._inputs.base import InMemory, Matrix
from topsvd._inputs.residuals import Residuals
from topsvd._native import (
    EPSILON,
    FLOAT32,
    FLOAT64,
    Array,
    Request,
    Residual,
    contract,
    core,
    result_dtype,
)
from topsvd._solve import Decomposition, decompose

_EPSILON = EPSILON[FLOAT64]
_FEWEST_PASSES = 8
"""Three for the regression, one for the solver's statistics, and two products of two passes."""
_SHARE_OF_TOL = 0.9
"""What the solver may use. The rest is for the regression's rounding."""


class Basis(NamedTuple):
    rows: Array
    """Orthonormal, and orthogonal to a constant if X is centred."""
    sensitivities: Array
    """How many epsilons rounding may have turned each row out of the covariates' span."""


def basis_of(covariates: Any, rows: int, centred: bool) -> Basis:
    values, epsilon = _checked(covariates, rows)
    sizes = _rows.lengths(values)
    if centred:
        values = values - values.mean(axis=1, keepdims=True)
        values -= values.mean(axis=1, keepdims=True)
    lengths = _rows.lengths(values)
    # Entries were rounded at their stored size, so that sets what counts as no variation.
    varies = lengths > 2 * epsilon * sizes
    if not varies.any():
        return Basis(np.empty((0, rows)), np.empty(0))
    noise = np.maximum(
        2 * epsilon * sizes[varies] / lengths[varies], 16 * _EPSILON * math.sqrt(rows)
    )
    Q, s, mixtures = np.linalg.svd((values[varies] / lengths[varies, None]).T, full_matrices=False)
    kept = s > _rows.lengths(mixtures * noise)
    return Basis(np.ascontiguousarray(Q.T[kept]), s[0] / s[kept])


def _checked(covariates: Any, rows: int) -> tuple[Array, float]:
    """A float64 row for each covariate, and the epsilon that they were stored with."""
    if hasattr(type(covariates), "to_frame") and getattr(covariates, "ndim", 1) == 1:
        covariates = covariates.to_frame()
    elif np.ndim(covariates) == 1 and not hasattr(type(covariates), "columns"):
        covariates = np.asanyarray(covariates)[:, None]
    try:
        table = InMemory(covariates)
    except (ValueError, TypeError) as error:
        raise type(error)(f"covariates cannot be read as a matrix: {error}") from None
    if table.shape[0] != rows:
        raise ValueError(
            f"covariates has {table.shape[0]:,} rows, but X has {rows:,}; give one row for each of "
            "X's, and a column for each covariate"
        )
    block = _rows.tidy_copy(table.block) if sp.issparse(table.block) else table.block
    values = _rows.dense_rows(block, 0, rows)
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0].tolist()
        name = column if table.names is None else repr(table.names[column])
        raise ValueError(
            f"covariates has a missing value or an infinity at row {row}, column {name}; fill it, "
            "or drop that row from X too"
        )
    return np.ascontiguousarray(values.T), EPSILON[result_dtype(table.dtype)]


def _refuse_unsupported(matrix: Matrix, request: Request) -> None:
    refused = {
        "complex X": matrix.dtype.kind == "c",
        "a LinearOperator": hasattr(matrix, "multiply"),
        "a Dask collection": hasattr(matrix, "reduce"),
        "missing='fit'": request.missing == "fit",
        "given values for center": request.center_values is not None,
        f"max_passes under {_FEWEST_PASSES}": (request.max_passes or math.inf) < _FEWEST_PASSES,
    }
    for what, applies in refused.items():
        if applies:
            raise ValueError(
                f"covariates cannot be combined with {what}; leave that out, or regress the "
                "covariates out of X yourself"
            )


def decompose_residuals(
    covariates: Any, matrix: Matrix, request: Request, report: Callable[..., Any] | None
) -> Decomposition:
    _refuse_unsupported(matrix, request)
    basis = basis_of(covariates, matrix.shape[0], request.center)
    fit = _Fit(matrix, request, basis, report)
    tol, floor = contract(request.tol, result_dtype(matrix.dtype))
    plain = request._replace(
        center=False,
        scale=False,
        scale_values=None,
        binomial_scale=False,
        missing=None,
        missing_value=None,
        tol=_SHARE_OF_TOL * tol,
        max_passes=request.max_passes and request.max_passes - fit.passes,
    )
    found = decompose(fit.residuals, plain, report and fit.report_later_pass)
    return found._replace(
        residuals=found.residuals + (fit.error + fit.relative_error * found.s[0]),
        centre=fit.centre,
        centre_remainder=fit.remainder,
        scale=fit.scale,
        passes=fit.passes + found.passes,
    ).judged_by(tol, floor)


class _Fit:
    """The regression, with bounds on what its rounding adds to a triplet's residual."""

    def __init__(
        self, matrix: Matrix, request: Request, basis: Basis, report: Callable[..., Any] | None
    ) -> None:
        self._matrix, self._request, self._report = matrix, request, report
        self._bytes_per_pass, rows = 0, matrix.shape[0]
        deviations = self._describe_columns()
        terms = self._centring()
        coefficients = Residuals(matrix, terms).premultiplied(basis.rows, request.threads)
        self._count_pass()
        terms = terms._replace(
            left=np.vstack([basis.rows, terms.left]), right=np.vstack([coefficients, terms.right])
        )

        means = np.zeros_like(self.centre)
        if not request.center:
            means = self.centre - (basis.rows.sum(axis=1) / rows) @ coefficients
        sizes = math.sqrt(rows) * np.hypot(deviations, self.centre)
        # A dense column's centre is taken off exactly, and a sparse one's only after a product.
        summed = math.sqrt(rows) * deviations if terms.shift is not None else sizes
        whole = math.sqrt(rows) * deviations if request.center else sizes
        explained = _rows.lengths(np.vstack([coefficients, math.sqrt(rows) * means]).T)
        spreads, cancelled = self._spreads(terms, means, whole, explained, summed)

        subtracted = _rows.lengths((coefficients * basis.sensitivities[:, None]).T)
        if request.center and terms.shift is None:
            subtracted = np.hypot(subtracted, math.sqrt(rows) * self.centre)
        lengths = np.hypot(spreads, math.sqrt(rows) * means)
        rounding = 4 * _EPSILON * subtracted
        if request.scale:
            # Scaling up a column that is explained but for rounding would make a feature of that.
            noise = rounding + 2 * EPSILON[result_dtype(matrix.dtype)] * sizes
            self.scale = np.where(spreads > noise, spreads / math.sqrt(max(rows - 1, 1)), 1.0)
        else:
            noise = rounding
        gains = np.where(lengths > noise, 1 / self.scale, 0)
        norm, self.error = _rows.lengths(np.vstack([lengths, rounding]) * gains).tolist()
        self.relative_error = _EPSILON * (
            basis.sensitivities.max(initial=0) + (4 * cancelled if request.scale else 0)
        )
        self.residuals = Residuals(
            matrix,
            terms._replace(
                gains=gains,
                lengths=lengths * gains,
                subtracted_ratio=self.error / (4 * _EPSILON) / norm if norm else 0.0,
            ),
        )

    def _describe_columns(self) -> Array:
        """Sets the centre and any scale that does not depend on the regression."""
        matrix, request = self._matrix, self._request
        transposed = getattr(matrix, "starts_transposed", bool)()

        def tell(passes: int, bytes_read: int, residual: float) -> None:
            self._bytes_per_pass = bytes_read // passes
            if self._report is not None:
                self._report(passes, bytes_read, residual)

        asked = request._replace(center=True, scale=False)
        try:
            found = core.describe_columns(matrix.source(request.threads), asked, transposed, tell)
        except ValueError as error:
            matrix.explain(error)
            raise
        self.centre, self.remainder = found["centre"], found["centre_remainder"]
        self.scale, self.passes = found["scale"], found["passes"]
        return found["deviations"]

    def _centring(self) -> Residual:
        (rows, columns), request = self._matrix.shape, self._request
        shifts = request.center and not self._matrix.sparse
        # What is not taken off each entry is one more term of the correction.
        offset = self.remainder if shifts else self.centre
        return Residual(
            block=None,
            shape=(rows, columns),
            shift=self.centre if shifts else None,
            fill=None if request.missing is None else offset,
            missing_code=math.nan if request.missing_value is None else request.missing_value,
            left=np.ones((1, rows)),
            right=offset[None] if request.center else np.zeros((1, columns)),
            gains=np.ones(columns),
        )

    def _spreads(
        self, terms: Residual, means: Array, whole: Array, explained: Array, summed: Array
    ) -> tuple[Array, float]:
        """The residuals' lengths about their means, and the most that any square has cancelled.

        They come from a difference of squares. Where that loses too much, a pass measures them.
        """
        unit = np.where(summed > 0, summed, 1.0)
        shares = (whole / unit - explained / unit) * (whole / unit + explained / unit)
        bearable = 1e6 if result_dtype(self._matrix.dtype) == FLOAT32 else 4
        lost = ((1 + bearable) * shares < 1) & (whole > 0)
        if lost.any():
            normalised = Residuals(self._matrix, terms._replace(gains=1 / unit))
            shares[lost] = normalised.squares_about(means / unit, lost, self._request.threads)
            self._count_pass()
        cancelled = 1 / shares.min(initial=1.0, where=~lost & (whole > 0)) - 1
        return np.sqrt(shares.clip(min=0)) * unit, cancelled

    def _count_pass(self) -> None:
        self.passes += 1
        self.report_later_pass(0, 0, math.inf)

    def report_later_pass(self, passes: int, _bytes_read: int, residual: float) -> None:
        if self._report is not None:
            total = self.passes + passes
            self._report(total, total * self._bytes_per_pass, residual)
