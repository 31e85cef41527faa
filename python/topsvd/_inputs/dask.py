"""Dask arrays: workers sweep their own blocks, and only short-side results travel."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
import scipy.sparse as sp
from dask.base import compute
from dask.delayed import delayed

from topsvd._inputs.arrays import check_dtype, check_shape
from topsvd._inputs.base import Matrix, RowFunction
from topsvd._inputs.blocks import Blocked, FirstBlock, checked_block, for_core
from topsvd._inputs.frames import read_frame
from topsvd._native import Array, Projection, core
from topsvd._version import __version__

Job: TypeAlias = Callable[[Any, slice], Any]
"""Takes a block and the rows (or, when transposed, the columns) that it holds."""

_FAN_IN = 8
_LARGE_SUM_BYTES = 4 << 20
"""Sums above this size are merged in pairs, so that few of them wait at a time."""


class Distributed(Blocked):
    """A task uses one thread unless told otherwise: Dask already runs one on each of its own."""

    def __init__(self, X: Any, code: Any) -> None:
        self._array, self._code = X, code
        self._dtype = check_dtype(X.dtype)
        if any(math.isnan(size) for size in X.shape):
            raise ValueError("X's chunk sizes are unknown; call X.compute_chunk_sizes() first")
        check_shape(X.shape)
        self.shape = (int(X.shape[0]), int(X.shape[1]))
        self._bands: dict[bool, list[tuple[Any, slice]]] = {}
        self._threads = 1

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def block_count(self) -> int:
        return len(self._blocks(self.starts_transposed()))

    def source(self, threads: int) -> object:
        self._threads = threads or 1
        return self

    def first_block(self) -> FirstBlock:
        transposed = self.starts_transposed()
        job = functools.partial(_first_block, transposed)
        first: FirstBlock = self._tasks(transposed, job, count=1)[0].compute()
        self.sparse = first.density is not None
        return first

    def reduce(self, transposed: bool, sweep: core.Sweep) -> core.Accumulator:
        """Runs the sweep on every block, and merges neighbours in a tree."""
        shared = self._shared(_Sweeper(sweep, self.sparse, self._threads))
        tasks = self._tasks_sharing(transposed, shared)
        fan_in = 2 if sweep.sum_bytes > _LARGE_SUM_BYTES else _FAN_IN
        while len(tasks) > 1:
            groups = (tasks[first : first + fan_in] for first in range(0, len(tasks), fan_in))
            tasks = [delayed(_merge)(shared, group) for group in groups]
        return tasks[0].compute()

    def blocks(self, transposed: bool) -> Iterator[tuple[int, Any]]:
        tasks = self._tasks(transposed, _itself)
        for (_, span), task in zip(self._blocks(transposed), tasks, strict=True):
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

    def left_vectors(self, U: Array | None, model: Projection, threads: int) -> Any:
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
        return self._tasks_sharing(transposed, self._shared(job), count)

    def _shared(self, job: Job) -> Any:
        return delayed(_Opaque(job, self._code), traverse=False)

    def _tasks_sharing(self, transposed: bool, shared: Any, count: int | None = None) -> list[Any]:
        """The job is sent once, not once for each block."""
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
                # A cluster's peer-to-peer method takes only NumPy's blocks, and not their masks.
                plain = (
                    delayed(type)(
                        array.blocks[0, 0].to_delayed(optimize_graph=False)[0, 0]
                    ).compute()
                    is np.ndarray
                )
                array = sliceable.rechunk(
                    {outer: "auto", inner: -1}, method=None if plain else "tasks"
                )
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


class DistributedFrame(Distributed):
    """Its partitions are read where they are. What has a row for each of its own is gathered."""

    def __init__(self, X: Any, code: Any) -> None:
        dtype = _frame_values(X._meta, None).dtype
        # Dask may partition each computation on a frame anew, so these very parts are counted.
        parts = X.to_delayed()
        lengths = compute(*map(delayed(len), parts))
        # Integers may turn out to have nulls.
        dtype = (
            dtype
            if all(isinstance(kind, np.dtype) for kind in X.dtypes) or dtype.kind == "f"
            else np.dtype("f8")
        )
        blocks = [
            da.from_delayed(delayed(_frame_values)(part, code), (rows, len(X.columns)), dtype)
            for part, rows in zip(parts, lengths, strict=True)
        ]
        super().__init__(da.concatenate(blocks), code)
        self.names = X.columns.tolist()

    def map_rows(
        self, function: RowFunction, row_shape: tuple[int, ...], dtype: np.dtype[Any], threads: int
    ) -> Any:
        return super().map_rows(function, row_shape, dtype, threads).compute()

    completes_u = Matrix.completes_u
    left_vectors = Matrix.left_vectors


class _Sweeper:
    def __init__(self, sweep: core.Sweep, sparse: bool, threads: int) -> None:
        self.sweep, self._sparse, self._threads = sweep, sparse, threads

    def __call__(self, block: Any, span: slice) -> core.Accumulator:
        return self.sweep.of_block(for_core(block, self._sparse), span.start, self._threads)


class _Opaque:
    """Keeps Dask from taking a job for a task, or searching its arguments."""

    def __init__(self, job: Any, code: Any) -> None:
        self.job, self.code, self.version = job, code, __version__


def _run(
    shared: _Opaque,
    raw: Any,
    start: int,
    stop: int,
    inner: int,
    transposed: bool,
    dtype: np.dtype[Any],
) -> Any:
    if (version := getattr(shared, "version", "an older one")) != __version__:
        raise ValueError(
            f"this worker has topsvd {__version__}, but the client has {version}; install the same "
            "version on both"
        )
    shape = (inner, stop - start) if transposed else (stop - start, inner)
    return shared.job(checked_block(raw, shape, dtype, shared.code), slice(start, stop))


def _merge(shared: _Opaque, parts: list[core.Accumulator]) -> core.Accumulator:
    return shared.job.sweep.merged(parts)


def _first_block(transposed: bool, block: Any, _span: slice) -> FirstBlock:
    return FirstBlock.of(block, transposed)


def _frame_values(frame: Any, code: Any) -> Any:
    table = read_frame(frame, code)
    return frame if table is None else table.values


def _sliceable(block: Any) -> Any:
    return sp.csr_matrix(block) if sp.issparse(block) else block


def _itself(block: Any, _span: slice) -> Any:
    return block


def _map_block(
    function: RowFunction, dtype: np.dtype[Any], threads: int, block: Any, span: slice
) -> Array:
    return function(block, span.start, threads).astype(dtype, copy=False)
