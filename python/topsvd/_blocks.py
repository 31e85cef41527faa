"""A source made of blocks: the core sweeps each block, and the results are merged in order."""

import operator
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp

from topsvd import _core
from topsvd._arrays import in_memory
from topsvd._matrix import Matrix
from topsvd._sweeps import EMPTY, Array, Frame, Moments, Traits, sweeps

Job: TypeAlias = Callable[[Any, slice], Any]
"""Takes a block and the rows (or, when transposed, the columns) that it holds."""
Merge: TypeAlias = Callable[[Any, Any], Any]


class Glimpse(NamedTuple):
    """What the first block says about the rest."""

    typical_row: Array
    density: float | None
    """None if it is dense."""


def glimpse_of(block: Any, _span: slice) -> Glimpse:
    if sp.issparse(block):
        return Glimpse(EMPTY, block.nnz / (block.shape[0] * block.shape[1]))
    return Glimpse(sweeps(block).typical_row(), None)


def checked_block(raw: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    block = in_memory(raw)
    if block.shape != shape or not np.can_cast(block.dtype, dtype):
        raise ValueError(
            f"X gave a block of shape {block.shape} and dtype {block.dtype}, where its own shape "
            f"and dtype promise {shape} and {dtype}; correct them"
        )
    return block


class Blocked(Matrix):
    """Blocks hold whole rows, or with `transposed` whole columns."""

    @abstractmethod
    def glimpse(self, transposed: bool) -> Glimpse: ...

    @abstractmethod
    def reduce(self, transposed: bool, job: Job, merge: Merge) -> Any:
        """Runs `job` on every block. `merge` is associative, but order matters to it."""

    def source(self, threads: int) -> object:
        return BlockSource(self, self.shape[0] < self.shape[1], threads)


class BlockSource:
    """The Python side of cpp/bindings/python_source.cpp."""

    def __init__(self, matrix: Blocked, transposed: bool, threads: int) -> None:
        self._matrix, self._threads = matrix, threads
        self._glimpse = matrix.glimpse(transposed)
        sparse = self._glimpse.density is not None
        entries = matrix.shape[0] * matrix.shape[1] * (self._glimpse.density or int(not sparse))
        nbytes = entries * (matrix.dtype.itemsize + 4 * sparse)
        self.traits = Traits(*matrix.shape, matrix.dtype, transposed, entries, nbytes, sparse)

    def flipped(self) -> "BlockSource":
        return BlockSource(self._matrix, not self.traits.transposed, self._threads)

    def typical_row(self) -> Array:
        return EMPTY if self.traits.transposed else self._glimpse.typical_row

    def first_non_finite(self) -> tuple[int, int] | None:
        job = partial(_non_finite_in, self.traits.transposed)
        return min(self._matrix.reduce(self.traits.transposed, job, _earliest), default=None)

    def moments(self, frame: Frame) -> Moments:
        if self.traits.transposed:
            parts = self._sweep("moments", operator.add, frame, listed=True)
            return tuple(np.concatenate(field) for field in zip(*parts, strict=True))
        return self._sweep("moments", _merge_moments, frame)

    def normal(self, frame: Frame, vectors: Array) -> Array:
        return self._sweep("normal", _sum, frame, vectors)

    def forward(self, frame: Frame, vectors: Array) -> Array:
        return np.concatenate(self._sweep("forward", operator.add, frame, vectors, listed=True))

    def gram(self, frame: Frame, with_moments: bool) -> tuple[Array, Moments]:
        return self._sweep("gram", _merge_grams, frame, with_moments)

    def triangle(self, frame: Frame) -> Array:
        return self._sweep("triangle", _merge_triangles, frame)

    def tail(self, frame: Frame, vectors: Array) -> float:
        return self._sweep("tail", operator.add, frame, vectors)

    def _sweep(self, name: str, merge: Merge, *arguments: Any, listed: bool = False) -> Any:
        job = partial(_sweep_block, self.traits, self._threads, name, arguments, listed)
        return self._matrix.reduce(self.traits.transposed, job, merge)


def _sweep_block(
    traits: Traits,
    threads: int,
    name: str,
    arguments: tuple[Any, ...],
    listed: bool,
    block: Any,
    span: slice,
) -> Any:
    if sp.issparse(block) and not traits.sparse:  # A dense source's shift must reach the zeros.
        sweeps(block)
        block = block.toarray()
    whole, *rest = arguments
    frame = whole.of_columns(span) if traits.transposed else whole.of_rows(span)
    result = getattr(sweeps(block, traits.transposed, threads), name)(frame, *rest)
    return [result] if listed else result


def _non_finite_in(transposed: bool, block: Any, span: slice) -> list[tuple[int, int]]:
    at = sweeps(block).first_non_finite()
    if at is None:
        return []
    return [(at[0], span.start + at[1]) if transposed else (span.start + at[0], at[1])]


def _earliest(first: list[Any], second: list[Any]) -> list[Any]:
    return sorted(first + second)[:1]


def _sum(first: Array, second: Array) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):  # The core looks into such sums.
        return first + second


def _merge_moments(first: Moments, second: Moments) -> Moments:
    merges: tuple[Merge, ...] = (_sum, _sum, np.maximum, _sum)
    return tuple(merge(a, b) for merge, a, b in zip(merges, first, second, strict=True))


def _merge_grams(first: Any, second: Any) -> tuple[Array, Moments]:
    same_columns = len(first[1][0]) == len(second[1][0])  # Blocks of columns bring no moments.
    moments = _merge_moments(first[1], second[1]) if same_columns else first[1]
    return _sum(first[0], second[0]), moments


def _merge_triangles(first: Array, second: Array) -> Array:
    return _core.merged_triangle(first, second)
