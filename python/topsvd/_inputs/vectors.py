"""Reads a column of vectors, such as embeddings, as the matrix of its rows."""

import sys
from typing import Any

import numpy as np

from topsvd._inputs.arrays import from_objects
from topsvd._native import Array
from topsvd._optional import is_instance


def read_vectors(column: Any, name: str = "X", first: int = 0, width: int = 0) -> Array | None:
    """None if it is not such a column. A null vector or entry becomes NaN.

    Errors call the column `name` and its first row `first`. Every vector must have `width`
    entries, or if that is zero, as many as most of them have.
    """
    if is_instance(column, "pandas", "Series"):
        if is_instance(column.dtype, "pandas", "ArrowDtype"):
            column = sys.modules["pyarrow"].array(column.array)
        elif column.dtype == object:
            column = column.to_numpy()
    if isinstance(column, np.ndarray):
        return _from_objects(column, _Lengths(name, first, width))
    if is_instance(column, "pyarrow", "Array") or is_instance(column, "pyarrow", "ChunkedArray"):
        return _from_arrow(column, _Lengths(name, first, width))
    if is_instance(column, "polars", "Series"):
        return _from_polars(column, _Lengths(name, first, width))
    return None


def arrow_entry_type(kind: Any) -> Any:
    """The type of the entries of a type of vector, or None for any other type."""
    types, kind = sys.modules["pyarrow"].types, getattr(kind, "storage_type", kind)
    lists = types.is_list, types.is_large_list, types.is_fixed_size_list
    return kind.value_type if any(test(kind) for test in lists) else None


def is_arrow_number(kind: Any) -> bool:
    types = sys.modules["pyarrow"].types
    tests = types.is_floating, types.is_integer, types.is_boolean, types.is_decimal
    return any(test(kind) for test in tests)


def arrow_numbers(values: Any) -> Array:
    """With NaN for nulls. Plain numbers are not copied."""
    pa = sys.modules["pyarrow"]
    is_plain = not pa.types.is_decimal(values.type) and values.null_count == 0
    if not (is_plain or pa.types.is_floating(values.type)):
        values = values.cast(pa.float64(), safe=False)
    return values.to_numpy(zero_copy_only=False)


class _Lengths:
    """Holds the vectors of one column to one length."""

    def __init__(self, name: str, first: int, width: int) -> None:
        self.name, self._first, self._width = name, first, width

    def common(self, lengths: Array) -> int:
        """`lengths` has a negative number for a null vector."""
        present = lengths[lengths >= 0]
        if not (self._width or present.any()):
            raise ValueError(f"{self.name} holds only null or empty vectors; fill it or drop it")
        width = self._width or int(present[0])
        if (present != width).any():
            if not self._width:
                sizes, counts = np.unique(present, return_counts=True)
                width = width if counts[sizes == width] == counts.max() else sizes[counts.argmax()]
            row = int(((lengths >= 0) & (lengths != width)).argmax())
            raise ValueError(
                f"{self.name} has a vector of {lengths[row]} entries at row {self._first + row}, "
                f"where others have {width}; drop that row, or make its vector as long"
            )
        return width

    def refuse_entries(self, kind: Any) -> ValueError:
        return ValueError(
            f"{self.name} holds vectors of {kind}, which are not real numbers; drop or encode it"
        )


def _with_null_rows(rows: Array, present: Array) -> Array:
    if present.all():
        return rows
    dtype = rows.dtype if rows.dtype.kind == "f" else np.float64
    result = np.full((len(present), rows.shape[1]), np.nan, dtype)
    result[present] = rows
    return result


def _from_objects(column: Array, lengths: _Lengths) -> Array | None:
    if column.dtype != object or column.ndim != 1:
        return None
    sizes = np.array([_length_of(vector) for vector in column], np.int64)
    present = sizes >= 0
    if not present.any():
        return None
    for row in np.flatnonzero(~present).tolist():
        entry = column[row]
        is_nan = isinstance(entry, float) and np.isnan(entry)
        if not (entry is None or is_nan or type(entry).__name__ == "NAType"):
            raise ValueError(
                f"{lengths.name} has {repr(entry)[:40]} at row {row}, among vectors; give a "
                "vector there, or None"
            )
    lengths.common(sizes)
    vectors = column[present].tolist()
    masked = any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, vectors)))
    rows = np.ma.filled(np.ma.array(vectors) * 1.0, np.nan) if masked else np.array(vectors)
    if rows.ndim != 2 or rows.dtype.kind in "SUmM":
        raise lengths.refuse_entries("vectors" if rows.ndim > 2 else rows.dtype)
    return _with_null_rows(from_objects(rows) if rows.dtype == object else rows, present)


def _length_of(vector: Any) -> int:
    is_vector = isinstance(vector, list | tuple) or getattr(vector, "ndim", 0) > 0
    return len(vector) if is_vector else -1


def _from_arrow(column: Any, lengths: _Lengths) -> Array | None:
    if (entry_type := arrow_entry_type(column.type)) is None:
        return None
    if not is_arrow_number(entry_type):
        raise lengths.refuse_entries(entry_type)
    parts = [getattr(part, "storage", part) for part in getattr(column, "chunks", [column])]
    if len(column) == 0:
        return np.empty((0, 1))
    sizes = np.concatenate([np.nan_to_num(arrow_numbers(p.value_lengths()), nan=-1) for p in parts])
    width = lengths.common(sizes.astype(np.int64))
    entries = [arrow_numbers(part.flatten()) for part in parts]
    rows = (entries[0] if len(entries) == 1 else np.concatenate(entries)).reshape(-1, width)
    return _with_null_rows(rows, sizes >= 0)


def _from_polars(column: Any, lengths: _Lengths) -> Array | None:
    polars = sys.modules["polars"]
    if not isinstance(column.dtype, polars.Array | polars.List):
        return None
    entry_type = column.dtype.inner
    if not (entry_type.is_numeric() or entry_type == polars.Boolean):
        raise lengths.refuse_entries(entry_type)
    if len(column) == 0:
        return np.empty((0, 1))
    present, vectors = column.is_not_null().to_numpy(), column.drop_nulls()
    if isinstance(column.dtype, polars.List):
        lengths.common(column.list.len().cast(polars.Int64).fill_null(-1).to_numpy())
    else:
        lengths.common(np.where(present, column.dtype.size, -1))
    entries = vectors.explode()
    if not entry_type.is_float() and (entries.has_nulls() or entry_type.is_decimal()):
        entries = entries.cast(polars.Float64)
    return _with_null_rows(entries.to_numpy().reshape(len(vectors), -1), present)


def entry_names(name: Any, width: int) -> list[Any]:
    return [f"{name}[{j}]" for j in range(width)]
