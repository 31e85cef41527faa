"""Reads data frames, without importing the libraries that made them.

A frame of one plain type is converted whole by its own library. Any other goes column by column,
through narwhals.
"""

import numbers
import sys
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from topsvd._inputs.arrays import widened
from topsvd._inputs.vectors import entry_names, read_vectors
from topsvd._native import FLOAT32, FLOAT64, Array
from topsvd._optional import is_instance


class Table(NamedTuple):
    values: Any
    """An array with NaN for what is missing, or a sparse matrix."""
    names: list[Any] | None
    """None for a lone column of vectors, whose entries have no names."""


def read_frame(X: Any, code: Any) -> Table | None:
    """None if X is not a frame or a column of vectors in memory. `code` is as for `open_matrix`."""
    if not hasattr(type(X), "columns"):
        vectors = read_vectors(X) if getattr(X, "ndim", 1) == 1 else None
        return None if vectors is None else Table(vectors, None)
    if is_instance(X, "pandas", "DataFrame"):
        return _from_pandas(X, code)
    if is_instance(X, "pyarrow", "RecordBatch"):
        X = sys.modules["pyarrow"].Table.from_batches([X])
    if is_instance(X, "pyarrow", "Table") and (table := _from_arrow(X)):
        return table
    if is_instance(X, "polars", "DataFrame") and (table := _from_polars(X)):
        return table
    import narwhals.stable.v2 as nw

    frame: Any = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return None
    return side_by_side(_columns(frame, frame.columns), frame.columns, len(frame), code)


def _from_arrow(table: Any) -> Table | None:
    """None unless all columns are float32, or all are float64."""
    pa, types = sys.modules["pyarrow"], table.schema.types
    if len(table) == 0 or not types or types[0] not in (pa.float32(), pa.float64()):
        return None
    if types.count(types[0]) != len(types):
        return None
    parts = [
        batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
        for batch in table.to_batches()
        if len(batch)
    ]
    return Table(parts[0] if len(parts) == 1 else np.concatenate(parts), table.column_names)


def _from_polars(frame: Any) -> Table | None:
    """The same."""
    polars, types = sys.modules["polars"], set(map(type, frame.dtypes))
    plain = len(types) == 1 and next(iter(types)) in (polars.Float32, polars.Float64)
    return Table(frame.to_numpy(), frame.columns) if plain else None


def _from_pandas(frame: Any, code: Any) -> Table:
    """What narwhals has no notion of: a frame that is one NumPy array already, or is sparse."""
    dtypes, names = set(frame.dtypes.tolist()), frame.columns.tolist()
    plain = all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes)
    if plain and (code is None or len(dtypes) == 1):
        return Table(frame.to_numpy(dtype=np.result_type(*dtypes) if dtypes else FLOAT64), names)
    import narwhals.stable.v2 as nw

    numbered = frame.copy(deep=False)
    numbered.columns = range(frame.shape[1])  # Labels may repeat.
    stored = {}
    for j, dtype in enumerate(frame.dtypes):
        if is_instance(dtype, "pandas", "SparseDtype") and dtype.kind in "biuf":
            array = numbered[j].array
            if isinstance(dtype.fill_value, numbers.Real | np.bool_) and dtype.fill_value == 0:
                stored[j] = array.sp_index.indices, array.sp_values
            else:
                numbered[j] = _filled_out(array)
    others = [j for j in numbered.columns if j not in stored]
    rest = nw.from_native(numbered[others] if stored else numbered, eager_only=True)
    columns = _columns(rest, [names[j] for j in others])
    if not stored:
        return side_by_side(columns, names, len(frame), code)
    if any(column.ndim > 1 for column in columns):
        raise ValueError("X has both sparse columns and a column of vectors; make it dense first")
    stored |= {
        j: (np.arange(len(frame)), values) for j, values in zip(others, columns, strict=True)
    }
    rows, data = zip(*(stored[j] for j in numbered.columns), strict=True)
    kinds = {part.dtype for part in data}
    dtype = np.result_type(FLOAT32 if any(kind.kind == "f" for kind in kinds) else FLOAT64, *kinds)
    values = np.concatenate([widened(part, dtype, code) for part in data])
    starts = np.cumsum([0, *map(len, rows)])
    return Table(sp.csc_array((values, np.concatenate(rows), starts), frame.shape), names)


def _filled_out(array: Any) -> Array:
    """A sparse column whose absent entries stand for another number, or for a missing one."""
    is_number = isinstance(array.fill_value, numbers.Real | np.bool_)
    dtype = array.sp_values.dtype if array.sp_values.dtype.kind == "f" else FLOAT64
    values = np.full(len(array), array.fill_value if is_number else np.nan, dtype)
    values[array.sp_index.indices] = array.sp_values
    return values


def _columns(frame: Any, names: list[Any]) -> list[Array]:
    return [
        _numbers(column, name) for column, name in zip(frame.iter_columns(), names, strict=True)
    ]


def _numbers(column: Any, name: Any) -> Array:
    native = column.to_native()
    if (vectors := read_vectors(native, f"column {name!r}")) is not None:
        return vectors
    if is_instance(getattr(native, "type", None), "pyarrow", "DictionaryType"):
        import narwhals.stable.v2 as nw

        # Arrow would give a null the value of whichever category its index happens to hold.
        column = nw.from_native(native.cast(native.type.value_type), series_only=True)
    values = column.to_numpy()
    if values.dtype.kind in "biuf" and values.ndim == 1:
        # Libraries differ in the float type that they give to integers with nulls.
        return (
            values.astype(FLOAT64)
            if column.dtype.is_integer() and values.dtype.kind == "f"
            else values
        )
    if values.dtype == object and values.ndim == 1:
        present = ~column.is_null().to_numpy()
        kinds = set(map(type, values[present]))
        real = numbers.Number | np.bool_
        if all(issubclass(kind, real) and not issubclass(kind, complex) for kind in kinds):
            return np.where(present, values, np.nan).astype(FLOAT64)
    raise ValueError(
        f"column {name!r} has type {column.dtype}, which is not a real number; drop it or encode it"
    )


def side_by_side(columns: list[Array], names: list[Any], rows: int, code: Any) -> Table:
    """A column of vectors is given as a matrix, and stands for all of its columns."""
    if len(columns) == 1 and columns[0].ndim == 2:
        return Table(columns[0], None)
    dtype = np.result_type(*{column.dtype for column in columns}) if columns else FLOAT64
    width = sum(column.shape[1] if column.ndim == 2 else 1 for column in columns)
    values = np.empty((rows, width), dtype, order="F" if width < 4 * len(columns) else "C")
    labels: list[Any] = []
    for column, name in zip(columns, names, strict=True):
        first = len(labels)
        labels += [name] if column.ndim == 1 else entry_names(name, column.shape[1])
        place = first if column.ndim == 1 else slice(first, len(labels))
        rounds_code = code is not None and column.dtype.kind == "f"
        values[:, place] = widened(column, dtype, code) if rounds_code else column
    return Table(values, labels)
