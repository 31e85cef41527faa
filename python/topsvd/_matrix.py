"""What the package asks of any input, and the answer for input in memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from topsvd._arrays import in_memory
from topsvd._frames import is_frame
from topsvd._model import Model
from topsvd._sweeps import Array, native, sweeps

RowFunction: TypeAlias = Callable[[Any, int], Array]
"""Takes a block of rows and a thread count, and gives a result for each row."""


def non_finite_error(row: int, column: int, names: Any = None) -> ValueError:
    name = "" if names is None else f" ({names[column]!r})"
    return ValueError(
        f"X has a NaN or an infinity at row {row}, column {column}{name}; "
        "remove or impute such values first"
    )


def require_finite(block: Any, first_row: int = 0, names: Any = None) -> None:
    if at := sweeps(block).first_non_finite():
        raise non_finite_error(first_row + at[0], at[1], names) from None


def apply_to_rows(
    function: RowFunction, block: Any, first_row: int, threads: int, names: Any = None
) -> Array:
    """A non-finite entry always spoils its row's result, so only then is the block searched."""
    with np.errstate(invalid="ignore", over="ignore"):
        result = function(block, threads)
    if result.size == 0 or not np.isfinite([result.min(), result.max()]).all():
        require_finite(block, first_row, names)
    return result


class Matrix(ABC):
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    names: Any = None
    """The columns' names, for error messages."""

    @abstractmethod
    def source(self, threads: int) -> object:
        """What the core decomposes."""

    @abstractmethod
    def row_blocks(self) -> Iterator[tuple[int, Any]]:
        """Each block of whole rows in turn, in memory, with the index of its first."""

    def map_rows(
        self, function: RowFunction, row_shape: tuple[int, ...], dtype: np.dtype[Any], threads: int
    ) -> Any:
        result = np.empty((self.shape[0], *row_shape), dtype)
        for first, block in self.row_blocks():
            result[first : first + block.shape[0]] = apply_to_rows(function, block, first, threads)
        return result

    def scores(self, model: Model, threads: int) -> Any:
        width = len(model.components)
        return self.map_rows(model.scores, (width,), model.dtype_for(self.dtype), threads)

    def explain_refusal(self) -> None:  # noqa: B027
        """Raises a better error than the core's, if there is one."""

    def completes_u(self) -> bool:
        """Whether U must stay out of the core, for `left_vectors` to supply."""
        return False

    def left_vectors(self, U: Array | None, model: Model, threads: int) -> Any:
        return U


class InMemory(Matrix):
    def __init__(self, X: Any) -> None:
        self.block = in_memory(X)
        self.shape, self.dtype = self.block.shape, self.block.dtype
        self.names = X.columns if is_frame(X) else None

    def source(self, threads: int) -> object:
        return native(self.block)

    def row_blocks(self) -> Iterator[tuple[int, Any]]:
        if sp.issparse(self.block):
            sweeps(self.block)  # Checks the indices before SciPy trusts them.
        yield 0, self.block

    def map_rows(
        self, function: RowFunction, row_shape: tuple[int, ...], dtype: np.dtype[Any], threads: int
    ) -> Array:
        result = apply_to_rows(function, self.block, 0, threads, self.names)
        return result.astype(dtype, copy=False)

    def explain_refusal(self) -> None:
        if self.names is not None:
            require_finite(self.block, names=self.names)
