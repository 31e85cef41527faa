"""Anything with `shape`, `dtype` and slicing: a memmap, an HDF5 dataset, a Zarr array."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from topsvd._inputs.arrays import check_dtype, check_shape, in_memory
from topsvd._inputs.blocks import BLOCK_BYTES, Blocked, FirstBlock, checked_block, holds
from topsvd._optional import is_instance

_LARGEST_BLOCK_BYTES = 128 << 20


class Sliced(Blocked):
    """Every read is made on the calling thread, which may hold the file's lock."""

    def __init__(self, X: Any, code: Any) -> None:
        self._stored, self._code = X, code
        self._declared = check_dtype(np.dtype(X.dtype))
        check_shape(tuple(X.shape))
        self.shape = (int(X.shape[0]), int(X.shape[1]))
        layout = getattr(X, "format", None)
        self.lines_are_rows = layout == "csr" if layout in ("csr", "csc") else None
        self._kept: Any = None  # The first block, for the first pass, which would read it again.

    @cached_property
    def _opening(self) -> tuple[np.dtype[Any], FirstBlock]:
        transposed = self.starts_transposed()
        raw = self._slice(transposed, 0, self._step(transposed, None))
        self._kept = in_memory(raw, self._code)
        self.sparse = sp.issparse(self._kept)
        # A packed netCDF variable declares the type that it is stored in, and gives another.
        dtype = self._declared if holds(self._declared, self._kept.dtype) else self._kept.dtype
        return dtype, FirstBlock.of(self._kept, transposed)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._opening[0]

    def first_block(self) -> FirstBlock:
        return self._opening[1]

    def blocks(self, transposed: bool) -> Iterator[tuple[int, Any]]:
        dtype, total, inner = self.dtype, self.shape[transposed], self.shape[not transposed]
        first, density = 0, None
        while first < total:
            count = min(self._step(transposed, density), total - first)
            raw, self._kept = self._kept, None
            if raw is None or transposed != self.starts_transposed():
                raw = self._slice(transposed, first, count)
            shape = (inner, count) if transposed else (count, inner)
            block = checked_block(raw, shape, dtype, self._code)
            density = block.nnz / (count * inner) if self.sparse and sp.issparse(block) else None
            yield first, block
            first += count

    def _slice(self, transposed: bool, first: int, count: int) -> Any:
        span = slice(first, min(first + count, self.shape[transposed]))
        return self._stored[:, span] if transposed else self._stored[span]

    def _step(self, transposed: bool, density: float | None) -> int:
        """Whole chunks where a band of them fits, so that none is decoded twice in a pass."""
        entry_bytes: float = self._declared.itemsize
        if density is not None:  # Later rows may be far fuller than those seen.
            entry_bytes = min(entry_bytes, (entry_bytes + 4) * max(density, 0.02))
        line_bytes = self.shape[not transposed] * entry_bytes
        step = max(1, int(BLOCK_BYTES / line_bytes))
        if chunk := _chunk_length(self._stored, int(transposed)):
            step = max(1, step // chunk) * chunk
            step = min(step, max(1, int(_LARGEST_BLOCK_BYTES / line_bytes)))
        return step


def _chunk_length(stored: Any, axis: int) -> int | None:
    """None unless the chunks along that axis are known, and all but the last are equally long."""
    if hasattr(type(stored), "chunking"):  # netCDF4
        chunks = stored.chunking()
    else:
        try:
            chunks = getattr(stored, "chunks", None)
        except NotImplementedError:  # Zarr's answer for a grid that is not regular.
            return None
    if chunks is None and is_instance(stored, "xarray", "DataArray"):
        return stored.encoding.get("preferred_chunks", {}).get(stored.dims[axis])
    chunk = chunks[axis] if isinstance(chunks, tuple | list) else None
    if isinstance(chunk, tuple) and len(set(chunk[:-1])) == 1:  # Dask's way to list them.
        chunk = chunk[0]
    return int(chunk) if isinstance(chunk, int | np.integer) else None
