"""What the package asks of any input, and the answer for input in memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from topsvd import _rows
from topsvd._inputs.arrays import in_memory
from topsvd._inputs.frames import read_frame
from topsvd._native import Array, Genotypes, Projection, native

RowFunction: TypeAlias = Callable[[Any, int, int], Array]
"""Takes a block of rows, the index of its first and a thread count. Gives a result for each row."""


class Matrix(ABC):
    shape: tuple[int, int]
    sparse = False
    """For a matrix in blocks: whether the first block was, once that is known."""
    names: list[Any] | None = None
    """A frame's column labels."""
    coordinates: Any = None
    """A DataArray's, as a pandas Index."""
    genotypes: Any = None
    """The BedFile that it was read from."""

    @property
    def labels(self) -> Any:
        return self.coordinates if self.names is None else self.names

    @property
    @abstractmethod
    def dtype(self) -> np.dtype[Any]: ...

    @abstractmethod
    def source(self, threads: int) -> object:
        """What cpp/bindings/input.cpp opens."""

    @abstractmethod
    def blocks(self, transposed: bool) -> Iterator[tuple[int, Any]]:
        """Each block of whole rows, or of whole columns, in memory, with the index of its first."""

    def map_rows(
        self, function: RowFunction, row_shape: tuple[int, ...], dtype: np.dtype[Any], threads: int
    ) -> Any:
        result = np.empty((self.shape[0], *row_shape), dtype)
        try:
            for first, block in self.blocks(False):
                result[first : first + block.shape[0]] = function(block, first, threads)
        except ValueError as error:
            self.explain(error)
            raise
        return result

    def scores(self, model: Projection, threads: int) -> Any:
        function, width = partial(_rows.scores, model), len(model.components)
        return self.map_rows(function, (width,), model.dtype_for(self.dtype), threads)

    def explain(self, error: ValueError) -> None:
        """Adds to the core's refusal of an entry what only Python knows."""
        column = getattr(error, "column", None)
        if column is not None and self.names is not None:
            head, tail = str(error).split(";", 1)
            error.args = (f"{head} ({self.names[column]!r});{tail}",)

    def completes_u(self) -> bool:
        """Whether U must stay out of the core, for `left_vectors` to supply."""
        return False

    def left_vectors(self, U: Array | None, model: Projection, threads: int) -> Any:
        return U


class InMemory(Matrix):
    def __init__(self, X: Any, code: Any = None) -> None:
        if table := read_frame(X, code):
            X, self.names = table
        self.block: Any = X if isinstance(X, Genotypes) else in_memory(X, code)
        self.shape = self.block.shape
        self.sparse = type(self.block) is not np.ndarray and sp.issparse(self.block)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.block.dtype

    def source(self, threads: int) -> object:
        return native(self.block)

    def blocks(self, transposed: bool) -> Iterator[tuple[int, Any]]:
        yield 0, self.block

    def map_rows(
        self, function: RowFunction, row_shape: tuple[int, ...], dtype: np.dtype[Any], threads: int
    ) -> Array:
        try:
            return function(self.block, 0, threads).astype(dtype, copy=False)
        except ValueError as error:
            self.explain(error)
            raise

    def explain(self, error: ValueError) -> None:
        super().explain(error)
        if hasattr(error, "column") and np.ma.isMaskedArray(self.block):
            error.args = (f"{error} (it has {np.ma.count_masked(self.block)} masked entries)",)
