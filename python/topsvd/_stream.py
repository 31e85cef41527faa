"""All that IncrementalPCA remembers of the rows that it has seen."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from topsvd import _core
from topsvd._engine import decompose
from topsvd._matrix import InMemory, require_finite
from topsvd._model import lengths
from topsvd._request import Request
from topsvd._sweeps import Array, Frame, sweeps

MOST_EXACT_FEATURES = 4096
_PENDING_CELLS = 1 << 23


class Stream(NamedTuple):
    """Immutable, so that a refused batch changes nothing and readers see one whole state.

    The rows of `factor` and `pending` together have the same Gram matrix as the centred rows seen.
    Unlike that Gram matrix, they keep small singular values.
    """

    origin: Array
    """The first row. Everything is measured from it, so a large mean costs no digits."""
    offset: Array
    """The mean, less `origin`."""
    spreads: Array
    """The centred columns' lengths."""
    factor: Array
    """A triangle, or above MOST_EXACT_FEATURES a sketch."""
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

    def with_block(self, block: Any, first_row: int, names: Any, threads: int) -> Self:
        stream, step = self, self._rows_per_fold()
        for first in range(0, block.shape[0], step):
            part = block[first : first + step]
            try:
                stream = stream._with_rows(part.toarray() if sp.issparse(part) else part)
            except FloatingPointError:
                require_finite(part, first_row + first, names)
                raise ValueError("X's values overflow float64 when summed; rescale X") from None
            if stream.pending_rows >= step:
                stream = stream.folded(threads)
        return stream

    def rows(self) -> Array:
        return np.concatenate([self.factor, *self.pending])

    def folded(self, threads: int) -> Self:
        emptied = self._replace(pending=(), pending_rows=0)
        if self.sketch_rows == 0:
            triangle = sweeps(np.concatenate(self.pending), threads=threads).triangle(Frame())
            merged = _core.merged_triangle(self.factor, triangle) if len(self.factor) else triangle
            return emptied._replace(factor=merged)
        rows = self.rows()
        request = Request(k=min(self.sketch_rows, len(rows)), tol=1e-4, threads=threads)
        found = decompose(InMemory(rows), request)
        dropped = min(found.s[-1], found.frobenius_error)
        return emptied._replace(
            factor=found.s[:, None] * found.Vt, lost=math.hypot(self.lost, dropped)
        )

    def _rows_per_fold(self) -> int:
        features = len(self.origin)
        fewest = self.sketch_rows or features
        return max(fewest, min(_PENDING_CELLS // features, max(8 * features, 4096)))

    def _with_rows(self, stored: Array) -> Self:
        """Chan, Golub and LeVeque's merge: the batch about its own mean, and one row for the
        distance between the means. A single row is its own mean, so it needs only the latter."""
        count, samples = len(stored), self.samples + len(stored)
        origin = self.origin if self.samples else stored[0].astype(np.float64)
        rows = np.empty((count + 1, len(origin)))
        with np.errstate(invalid="ignore", over="ignore"):
            np.subtract(stored, origin, out=rows[1:])
            mean = rows[1:].mean(axis=0)
            rows[1:] -= mean
            rows[0] = (mean - self.offset) * math.sqrt(self.samples * count / samples)
            spreads = np.hypot(self.spreads, lengths(rows.T))
        if not np.isfinite(spreads).all():
            raise FloatingPointError
        rows = rows[:1].copy() if count == 1 else rows
        return self._replace(
            origin=origin,
            offset=self.offset + (mean - self.offset) * (count / samples),
            spreads=spreads,
            pending=(*self.pending, rows),
            pending_rows=self.pending_rows + len(rows),
            samples=samples,
            single=self.single and stored.dtype.kind == "f" and stored.dtype.itemsize <= 4,
        )

    def to_fields(self) -> dict[str, Any]:
        """As plain arrays and numbers, for a file or a pickle."""
        fields = self._asdict()
        del fields["pending_rows"]
        return fields | {"pending": np.concatenate([self.factor[:0], *self.pending])}

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        pending = fields["pending"]
        fields = {**fields, "pending": (pending,), "pending_rows": len(pending)}
        return cls(**fields)
