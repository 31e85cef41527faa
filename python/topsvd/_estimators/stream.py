"""All that IncrementalPCA remembers of the rows that it has seen."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from topsvd._inputs.base import InMemory
from topsvd._native import FLOAT32, Array, Request, RowSummary, core, result_dtype
from topsvd._rows import dense_rows, lengths, require_finite, tidy_copy
from topsvd._solve import Decomposition, decompose

MOST_EXACT_FEATURES = 4096
_PENDING_CELLS = 1 << 23


class Stream(NamedTuple):
    """Immutable, so that a refused batch changes nothing and readers see one whole state.

    The rows of `factor` and `pending` together have the same Gram matrix as the centred rows seen.
    Unlike that Gram matrix, they keep small singular values.
    """

    origin: Array
    """A point near the rows. Everything is measured from it, so a large mean costs no digits."""
    offset: Array
    """The mean, less `origin`."""
    spreads: Array
    """The centred columns' lengths."""
    factor: Array
    """A triangle, or fewer rows than that; above MOST_EXACT_FEATURES, a sketch."""
    pending: tuple[Array, ...] = ()
    """Rows that wait until there are enough to fold into `factor` efficiently."""
    pending_rows: int = 0
    samples: int = 0
    sketch_rows: int = 0
    """0 if the state is exact."""
    lost: float = 0.0
    """The root of a bound on the norm of what the sketch has dropped from the Gram matrix."""
    single: bool = True
    """Whether every batch was float32 or float16."""

    @classmethod
    def empty(cls, features: int, k: int) -> Self:
        zeros = np.zeros(features)
        sketch_rows = 0 if features <= MOST_EXACT_FEATURES else min(2 * k + 32, features)
        return cls(zeros, zeros, zeros, np.zeros((0, features)), sketch_rows=sketch_rows)

    def with_block(self, block: Any, first_row: int, threads: int) -> Self:
        stream = self._replace(single=self.single and result_dtype(block.dtype) == FLOAT32)
        try:
            if sp.issparse(block):
                return stream._with_sparse(tidy_copy(block), threads)
            return stream._with_dense(block, threads)
        except FloatingPointError:
            require_finite(block, first_row)
            raise ValueError("X's values overflow float64 when summed; rescale X") from None

    def rows(self) -> Array:
        return np.concatenate([self.factor, *self.pending]) if self.pending else self.factor

    def ready_to_solve(self, threads: int) -> Self:
        """Folding is kept, so a stream read after every batch pays only for the new rows."""
        tall = len(self.factor) + self.pending_rows > len(self.origin)
        return self._folded(threads) if self.pending and tall and not self.sketch_rows else self

    def decomposition(
        self, k: int, tol: float | None, start: Array | None, threads: int
    ) -> Decomposition:
        rows = self.rows()
        rows = np.pad(rows, [(0, k - len(rows)), (0, 0)]) if len(rows) < k else rows
        request = Request(k=k, tol=tol, start=start, float_vectors=self.single, threads=threads)
        found = decompose(InMemory(rows), request)._replace(passes=1)
        if self.sketch_rows == 0:
            return found
        norm, kept = (float(lengths(values[None])[0]) for values in (self.spreads, found.s))
        return found._replace(
            norm=norm,
            frobenius_error=math.sqrt(max(norm - kept, 0)) * math.sqrt(norm + kept),
            residuals=found.residuals
            + self.lost * (self.lost / np.maximum(found.s, self.lost or 1)),
            reason="sketch",
        )

    def _with_dense(self, block: Any, threads: int) -> Self:
        """A tidy sparse block works too."""
        stream, step = self, self._rows_per_fold()
        for first in range(0, block.shape[0], step):
            rows = dense_rows(block, first, min(step, block.shape[0] - first))
            count, origin = len(rows), stream.origin if stream.samples else rows[0].copy()
            mean, spreads = core.centre_batch(rows, origin)
            centred = rows[: count * (count > 1)]  # A single row is its own mean.
            stream = stream._merged(count, origin, mean, spreads, centred, threads)
        return stream

    def _with_sparse(self, block: Any, threads: int) -> Self:
        """The work follows the stored entries, not the shape."""
        if not np.isfinite(block.data).all():
            raise FloatingPointError
        stream, filled = self, np.flatnonzero(np.diff(block.indptr))
        empty, block = block.shape[0] - len(filled), block[filled]
        # A batch that is cut down alone loses part of its share in the other batches' directions.
        # So it keeps more rows than the sketch does, and all of them if they fit in one fold.
        most = 4 * self.sketch_rows
        if self.sketch_rows > 0 and len(filled) > max(most, self._rows_per_fold()):
            rank = min(most, len(np.unique(block.indices)))
            found = decompose(
                InMemory(block), Request(k=rank, center=True, tol=1e-4, threads=threads)
            )
            origin = self.origin if self.samples else found.centre
            mean = (found.centre - origin) + found.centre_remainder
            spreads = found.deviations * math.sqrt(len(filled))
            stream = stream._replace(lost=math.hypot(self.lost, _dropped(found)))
            rows = found.s[:, None] * found.Vt
            stream = stream._merged(len(filled), origin, mean, spreads, rows, threads)
        elif len(filled) > 0:
            stream = stream._with_dense(block, threads)
        if empty > 0:
            origin, no_rows = stream.origin, self.factor[:0]
            stream = stream._merged(empty, origin, -origin, np.zeros_like(origin), no_rows, threads)
        return stream

    def _merged(
        self, count: int, origin: Array, mean: Array, spreads: Array, centred: Array, threads: int
    ) -> Self:
        """Adds a batch about its own mean, which is given from `origin`."""
        seen = RowSummary(self.samples, self.offset, self.spreads)
        offset, spreads, between = core.merge_batch(seen, RowSummary(count, mean, spreads))
        stream = self._replace(
            origin=origin,
            offset=offset,
            spreads=spreads,
            pending=(*self.pending, between, *[centred] * (len(centred) > 0)),
            pending_rows=self.pending_rows + 1 + len(centred),
            samples=self.samples + count,
        )
        return stream._folded(threads) if stream.pending_rows >= self._rows_per_fold() else stream

    def _folded(self, threads: int) -> Self:
        emptied, features = self._replace(pending=(), pending_rows=0), len(self.origin)
        if self.sketch_rows == 0 and len(self.factor) == features:
            return emptied._replace(
                factor=core.extend_factor(self.factor, np.concatenate(self.pending), threads)
            )
        rows = self.rows()
        if self.sketch_rows == 0 and len(rows) >= features:  # So a square factor is a triangle.
            return emptied._replace(factor=core.extend_factor(rows[:0], rows, threads))
        k = min(self.sketch_rows or features, len(rows))
        tol = 1e-4 if k < len(rows) else 1e-12
        found = decompose(InMemory(rows), Request(k=k, tol=tol, threads=threads))
        kept = min(k, max(self.samples - 1, 1))  # Centring takes one from the rank.
        return emptied._replace(
            factor=found.s[:kept, None] * found.Vt[:kept],
            lost=math.hypot(self.lost, _dropped(found)),
        )

    def _rows_per_fold(self) -> int:
        features = len(self.origin)
        fewest = self.sketch_rows or features
        return max(fewest, min(_PENDING_CELLS // features, max(8 * features, 4096)))

    def to_fields(self, threads: int) -> dict[str, Any]:
        """As plain arrays and numbers, for a file or a pickle, with no row of X among them."""
        fields = (self._folded(threads) if self.pending else self)._asdict()
        del fields["pending_rows"]
        mean = self.origin + self.offset
        offset = (self.origin - mean) + self.offset
        return fields | {"origin": mean, "offset": offset, "pending": self.factor[:0]}

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        pending = fields["pending"]
        fields = {
            **fields,
            "pending": (pending,) * (len(pending) > 0),
            "pending_rows": len(pending),
        }
        return cls(**fields)


def _dropped(found: Decomposition) -> float:
    """A bound on the largest singular value that was left out."""
    return min(float(found.s[-1]), found.frobenius_error)
