"""Anything with `shape`, `dtype` and slicing: a memmap, an HDF5 dataset, a Zarr array."""

import functools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from topsvd._arrays import check_dtype, check_shape
from topsvd._blocks import Blocked, Glimpse, Job, Merge, checked_block, glimpse_of

_BLOCK_BYTES = 32 << 20
_LARGEST_BLOCK_BYTES = 128 << 20


class Sliced(Blocked):
    def __init__(self, X: Any) -> None:
        self._stored = X
        self.dtype = check_dtype(np.dtype(X.dtype))
        check_shape(tuple(X.shape))
        self.shape = (int(X.shape[0]), int(X.shape[1]))
        self._glimpsed: dict[bool, Any] = {}  # Kept for the next pass, which would read it again.

    def glimpse(self, transposed: bool) -> Glimpse:
        span = self._spans(transposed)[0]
        self._glimpsed[transposed] = self._read(transposed, span)
        return glimpse_of(self._glimpsed[transposed], span)

    def reduce(self, transposed: bool, job: Job, merge: Merge) -> Any:
        return functools.reduce(merge, (job(*item) for item in self._blocks(transposed)))

    def row_blocks(self) -> Iterator[tuple[int, Any]]:
        return ((span.start, block) for block, span in self._blocks(False))

    def _blocks(self, transposed: bool) -> Iterator[tuple[Any, slice]]:
        """Reads each block while the one before is in use."""
        spans = self._spans(transposed)
        with ThreadPoolExecutor(1, "topsvd-reader") as reader:
            upcoming = reader.submit(self._read, transposed, spans[0])
            for index, span in enumerate(spans, start=1):
                block = upcoming.result()
                if index < len(spans):
                    upcoming = reader.submit(self._read, transposed, spans[index])
                yield block, span

    def _read(self, transposed: bool, span: slice) -> Any:
        if span.start == 0 and transposed in self._glimpsed:
            return self._glimpsed.pop(transposed)
        rows, cols = self.shape
        size = span.stop - span.start
        if transposed:
            return checked_block(self._stored[:, span], (rows, size), self.dtype)
        return checked_block(self._stored[span], (size, cols), self.dtype)

    def _spans(self, transposed: bool) -> list[slice]:
        """Whole chunks where a band of them fits, so that none is decoded twice in a pass."""
        total = self.shape[transposed]
        line_bytes = self.shape[not transposed] * self.dtype.itemsize
        step = max(1, _BLOCK_BYTES // line_bytes)
        chunks = getattr(self._stored, "chunks", None)
        if isinstance(chunks, tuple) and isinstance(chunk := chunks[transposed], int | np.integer):
            step = max(1, step // int(chunk)) * int(chunk)
            step = min(step, max(1, _LARGEST_BLOCK_BYTES // line_bytes))
        return [slice(first, min(first + step, total)) for first in range(0, total, step)]
