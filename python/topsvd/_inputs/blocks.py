"""What files and Dask arrays share. The core sweeps their blocks: cpp/src/sources/blocks.hpp."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from topsvd._inputs.arrays import in_memory
from topsvd._inputs.base import Matrix
from topsvd._native import native, result_dtype
from topsvd._rows import tidy_copy

BLOCK_BYTES = 30 << 20  # From 32 MB, glibc would page in fresh memory for every block.
_HEAD_ROWS = 256
_HEAD_CELLS = 1 << 21


class FirstBlock(NamedTuple):
    """What the first block says about the rest."""

    density: float | None
    """None if it is dense."""
    head: Any
    """X's first rows, for a provisional mean and a spectrum estimate; None if it has none whole."""

    @classmethod
    def of(cls, block: Any, transposed: bool) -> "FirstBlock":
        rows, columns = block.shape
        if sp.issparse(block):
            return cls(block.nnz / (rows * columns), None)
        count = min(_HEAD_ROWS, max(1, _HEAD_CELLS // columns))
        return cls(None, None if transposed else native(in_memory(block[:count].copy())))


class Blocked(Matrix):
    """Blocks hold whole rows, or with `transposed` whole columns."""

    lines_are_rows: bool | None = None
    """Set where only one of the two is quick to read."""

    def source(self, threads: int) -> object:
        return self

    def starts_transposed(self) -> bool:
        wide = self.shape[0] < self.shape[1]
        return wide if self.lines_are_rows is None else not self.lines_are_rows

    @abstractmethod
    def first_block(self) -> FirstBlock: ...

    def native_blocks(self, transposed: bool) -> Iterator[tuple[int, Any]]:
        return ((first, for_core(block, self.sparse)) for first, block in self.blocks(transposed))


def checked_block(raw: Any, shape: tuple[int, ...], dtype: np.dtype[Any], code: Any) -> Any:
    block = in_memory(raw, code)
    if block.shape != shape or not holds(dtype, block.dtype):
        raise ValueError(
            f"X gave a block of shape {block.shape} and dtype {block.dtype}, where its own shape "
            f"and dtype promise {shape} and {dtype}; correct them"
        )
    return block


def holds(dtype: np.dtype[Any], other: np.dtype[Any]) -> bool:
    return dtype == other or bool(np.can_cast(other, dtype))


def for_core(block: Any, sparse: bool) -> Any:
    """Where the first block was dense, the core shifts entries, and that must reach the zeros."""
    if sp.issparse(block) and not sparse:
        block = tidy_copy(block).toarray().astype(result_dtype(block.dtype))
    return native(block)
