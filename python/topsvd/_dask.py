"""Dask arrays: workers sweep their own blocks, and only short-side results travel."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import dask.array as da
import numpy as np
import scipy.sparse as sp
from dask.delayed import delayed

from topsvd._arrays import check_dtype, check_shape
from topsvd._blocks import Blocked, Glimpse, Job, Merge, checked_block, glimpse_of
from topsvd._matrix import RowFunction, apply_to_rows
from topsvd._model import Model
from topsvd._sweeps import Array

_FAN_IN = 8


class Distributed(Blocked):
    """A task uses one thread unless told otherwise: Dask already runs one on each of its own."""

    def __init__(self, X: Any) -> None:
        self._array = X
        self.dtype = check_dtype(X.dtype)
        if any(math.isnan(size) for size in X.shape):
            raise ValueError("X's chunk sizes are unknown; call X.compute_chunk_sizes() first")
        check_shape(X.shape)
        self.shape = (int(X.shape[0]), int(X.shape[1]))
        self._bands: dict[bool, list[tuple[Any, slice]]] = {}

    def source(self, threads: int) -> object:
        return super().source(threads or 1)

    def glimpse(self, transposed: bool) -> Glimpse:
        return self._tasks(transposed, glimpse_of, count=1)[0].compute()

    def reduce(self, transposed: bool, job: Job, merge: Merge) -> Any:
        level = self._tasks(transposed, job)
        while len(level) > 1:
            groups = (level[first : first + _FAN_IN] for first in range(0, len(level), _FAN_IN))
            level = [delayed(functools.reduce)(merge, group) for group in groups]
        return level[0].compute()

    def row_blocks(self) -> Iterator[tuple[int, Any]]:
        for (_, span), task in zip(self._blocks(False), self._tasks(False, _itself), strict=True):
            yield span.start, task.compute()

    def map_rows(
        self, function: RowFunction, row_shape: tuple[int, ...], dtype: np.dtype[Any], threads: int
    ) -> Any:
        job = functools.partial(_map_block, function, dtype, threads or 1)
        pieces = [
            da.from_delayed(task, (span.stop - span.start, *row_shape), dtype)
            for (_, span), task in zip(self._blocks(False), self._tasks(False, job), strict=True)
        ]
        return da.concatenate(pieces)

    def completes_u(self) -> bool:
        return self.shape[0] >= self.shape[1]

    def left_vectors(self, U: Array | None, model: Model, threads: int) -> Any:
        """As in the core, U is the QR factor of A V."""
        if U is not None:
            return da.from_array(U, chunks=(self._array.chunks[0], -1))
        exact = model._replace(components=model.components.astype(np.float64))
        scores = self.scores(exact, threads)
        if min(scores.chunks[0]) < 2 * scores.shape[1]:  # Dask's QR needs tall blocks.
            scores = scores.rechunk({0: max(*scores.chunks[0], 2 * scores.shape[1])})
        Q, R = da.linalg.tsqr(scores)
        return (Q * da.where(da.diagonal(R) < 0, -1, 1)).astype(model.components.dtype)

    def _tasks(self, transposed: bool, job: Job, count: int | None = None) -> list[Any]:
        shared = delayed(_Opaque(job), traverse=False)  # Sent once, not once for each block.
        inner = self.shape[not transposed]
        return [
            delayed(_run)(shared, block, span.start, span.stop, inner, transposed, self.dtype)
            for block, span in self._blocks(transposed)[:count]
        ]

    def _blocks(self, transposed: bool) -> list[tuple[Any, slice]]:
        if transposed not in self._bands:
            array, outer, inner = self._array, int(transposed), int(not transposed)
            if array.numblocks[inner] > 1:
                sliceable = array.map_blocks(_sliceable, meta=array._meta, dtype=array.dtype)
                array = sliceable.rechunk({outer: "auto", inner: -1})
            ends = np.cumsum(array.chunks[outer]).tolist()
            spans = map(slice, [0, *ends], ends)
            # An optimised graph lets go of a persisted array's futures, which lazy results need.
            blocks = array.to_delayed(optimize_graph=False).ravel()
            self._bands[transposed] = [
                (block, span)
                for block, span in zip(blocks, spans, strict=True)
                if span.stop > span.start
            ]
        return self._bands[transposed]


class _Opaque:
    """Keeps Dask from taking a job for a task, or searching its arguments."""

    def __init__(self, job: Job) -> None:
        self.job = job


def _run(
    shared: _Opaque,
    raw: Any,
    start: int,
    stop: int,
    inner: int,
    transposed: bool,
    dtype: np.dtype[Any],
) -> Any:
    shape = (inner, stop - start) if transposed else (stop - start, inner)
    return shared.job(checked_block(raw, shape, dtype), slice(start, stop))


def _sliceable(block: Any) -> Any:
    return sp.csr_matrix(block) if sp.issparse(block) else block


def _itself(block: Any, _span: slice) -> Any:
    return block


def _map_block(
    function: RowFunction, dtype: np.dtype[Any], threads: int, block: Any, span: slice
) -> Array:
    return apply_to_rows(function, block, span.start, threads).astype(dtype, copy=False)
