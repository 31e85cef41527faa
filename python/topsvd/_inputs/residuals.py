"""A matrix less a correction of low rank: what is left once covariates are regressed out."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from topsvd._inputs.base import InMemory, Matrix
from topsvd._inputs.blocks import BLOCK_BYTES, Blocked, FirstBlock, for_core
from topsvd._native import FLOAT32, Array, Residual, core, result_dtype

_ALL = slice(None)


class Residuals(Blocked):
    """The core corrects a matrix in memory itself. Any other is corrected a block at a time."""

    def __init__(self, matrix: Matrix, terms: Residual) -> None:
        """`terms` are for all of the matrix, and hold no block."""
        self._matrix, self.terms = matrix, terms
        self.shape, self.names = matrix.shape, matrix.names
        self.lines_are_rows = getattr(matrix, "lines_are_rows", None)

    @property
    def dtype(self) -> np.dtype[Any]:
        return result_dtype(self._matrix.dtype)

    def source(self, threads: int) -> object:
        if isinstance(self._matrix, InMemory):
            return self.terms._replace(block=self._matrix.source(threads))
        return self

    def first_block(self) -> FirstBlock:
        transposed = self.starts_transposed()
        return FirstBlock.of(next(self.blocks(transposed))[1], transposed)

    def blocks(self, transposed: bool) -> Iterator[tuple[int, Array]]:
        for rows, columns, block in self._placed_blocks(transposed):
            start = (columns if transposed else rows).start
            for first, band in self._bands(block, rows, columns, transposed, self.dtype, 1):
                yield start + first, band

    def premultiplied(self, vectors: Array, threads: int) -> Array:
        """`vectors` times this matrix, in one pass."""
        products = np.zeros((len(vectors), self.shape[1]))
        if len(vectors) == 0:
            return products
        for rows, columns, block in self._placed_blocks(self.starts_transposed()):
            part = self._part(block, rows, columns)
            products[:, columns] += core.times_residual(vectors[:, rows], part, threads)
        return products

    def squares_about(self, means: Array, wanted: Array, threads: int) -> Array:
        """The wanted columns' sums of squares, in one pass. Only those of a sparse matrix are made
        dense."""
        sums, transposed = np.zeros(self.shape[1]), self.starts_transposed()
        for rows, span, block in self._placed_blocks(transposed):
            columns = np.arange(self.shape[1])[span]
            if not wanted[span].any():
                continue
            if sp.issparse(block):
                block, columns = block[:, wanted[span]], columns[wanted[span]]
            for first, band in self._bands(
                block, rows, columns, transposed, np.dtype("f8"), threads
            ):
                own = columns[first : first + band.shape[1]] if transposed else columns
                band -= means[own]
                # NumPy adds contiguous numbers pairwise, which keeps a long sum's error small.
                sums[own] += np.square(band, order="F").sum(axis=0)
        return sums[wanted]

    def _placed_blocks(self, transposed: bool) -> Iterator[tuple[slice, slice, Any]]:
        for first, block in self._matrix.blocks(transposed):
            own = slice(first, first + block.shape[transposed])
            yield (_ALL, own, block) if transposed else (own, _ALL, block)

    def _part(self, block: Any, rows: slice, columns: Any) -> Residual:
        terms = self.terms
        return terms._replace(
            block=for_core(block, self._matrix.sparse),
            shape=block.shape,
            shift=None if terms.shift is None else terms.shift[columns],
            fill=None if terms.fill is None else terms.fill[columns],
            left=terms.left[:, rows],
            right=terms.right[:, columns],
            gains=terms.gains[columns],
            lengths=None,
        )

    def _bands(
        self,
        block: Any,
        rows: slice,
        columns: Any,
        transposed: bool,
        dtype: np.dtype[Any],
        threads: int,
    ) -> Iterator[tuple[int, Array]]:
        """A block may be sparse, or all of X, so it is made dense a band at a time."""
        part = self._part(block, rows, columns)
        outer, inner = block.shape[transposed], block.shape[not transposed]
        step = max(1, BLOCK_BYTES // (inner * dtype.itemsize))
        for first in range(0, outer, step):
            count = min(step, outer - first)
            band = core.residual_rows(part, transposed, first, count, dtype == FLOAT32, threads)
            yield first, band.T if transposed else band
