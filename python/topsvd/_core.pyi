from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy.typing as npt

_Array: TypeAlias = npt.NDArray[Any]

instruction_set: str
compiler: str

class Accumulator: ...

class Sweep:
    sum_bytes: int
    def of_block(self, block: object, first: int, threads: int, /) -> Accumulator: ...
    def merged(self, parts: Sequence[Accumulator], /) -> Accumulator: ...

def decompose(
    data: object,
    request: tuple[Any, ...],
    progress: Callable[[int, int, float], object] | None,
    log: Callable[[str], object] | None,
    /,
) -> tuple[Any, ...]: ...
def decompose_each(stack: _Array, first: _Array, request: tuple[Any, ...], /) -> dict[str, Any]: ...
def eigenpairs(
    data: object,
    request: tuple[Any, ...],
    which: int,
    progress: Callable[[int, int, float], object] | None,
    log: Callable[[str], object] | None,
    /,
) -> tuple[_Array, _Array, _Array, str, int]: ...
def variances(
    values: _Array,
    residuals: _Array,
    spreads: _Array,
    count: int,
    divisor: float,
    total: float,
    in_float: bool,
    /,
) -> tuple[_Array, _Array, _Array, _Array, _Array, _Array]: ...
def apply_model(
    data: object,
    model: tuple[Any, ...],
    in_float: bool,
    units: str | None,
    first_row: int,
    threads: int,
    /,
) -> tuple[_Array, Any]: ...
def apply_by_products(
    data: object, model: tuple[Any, ...], in_float: bool, threads: int, /
) -> _Array: ...
def fill_gaps(data: object, model: tuple[Any, ...], table: _Array, threads: int, /) -> _Array: ...
def lengths(rows: _Array, /) -> _Array: ...
def dense_rows(data: object, first: int, count: int, missing_code: float, /) -> _Array: ...
def centre_batch(rows: _Array, origin: _Array, /) -> tuple[_Array, _Array]: ...
def merge_batch(
    earlier: tuple[int, _Array, _Array], later: tuple[int, _Array, _Array], /
) -> tuple[_Array, _Array, _Array]: ...
def fold(triangle: _Array, rows: _Array, threads: int, /) -> _Array: ...
def gather_calls(data: object, people: _Array, swapped: _Array, /) -> _Array: ...
def describe_columns(
    data: object,
    request: tuple[Any, ...],
    transposed: bool,
    progress: Callable[[int, int, float], object] | None,
    /,
) -> tuple[_Array, _Array, _Array, _Array, int]: ...
def times_residual(vectors: _Array, data: object, threads: int, /) -> _Array: ...
def residual_rows(
    data: object, transposed: bool, first: int, count: int, in_float: bool, threads: int, /
) -> _Array: ...
def check_indices(data: object, /) -> None: ...
def default_threads() -> int: ...
def ignore_present_thread_limits() -> None: ...
def memory_limit() -> float: ...
def instruction_sets() -> list[str]: ...
