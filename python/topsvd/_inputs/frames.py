"""Reads data frames through narwhals, without importing the libraries that made them."""

import numbers
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from topsvd._inputs.arrays import is_instance
from topsvd._native import FLOAT64, Array


class Table(NamedTuple):
    values: Any
    """An array with NaN for what is missing, or a sparse matrix."""
    names: list[Any]


def read_frame(X: Any) -> Table | None:
    """None if X is not a frame in memory."""
    if not hasattr(type(X), "columns"):
        return None
    if is_instance(X, "pandas", "DataFrame"):
        return Table(_from_pandas(X), X.columns.tolist())
    import narwhals.stable.v2 as nw

    frame: Any = nw.from_native(X, eager_only=True, pass_through=True)
    if frame is X and is_instance(X, "pyarrow", "RecordBatch"):
        frame = nw.from_arrow(X, backend="pyarrow")
    if not isinstance(frame, nw.DataFrame):
        return None
    return Table(_stacked(_columns(frame, frame.columns), len(frame)), frame.columns)


def _from_pandas(frame: Any) -> Any:
    """What narwhals has no notion of: a frame that is one NumPy array already, or is sparse."""
    dtypes = set(frame.dtypes.tolist())
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        return frame.to_numpy(dtype=np.result_type(*dtypes) if dtypes else FLOAT64)
    import narwhals.stable.v2 as nw

    numbered = frame.copy(deep=False)
    numbered.columns = range(frame.shape[1])  # Labels may repeat.
    stored = {
        j: numbered[j].array
        for j, dtype in enumerate(frame.dtypes)
        if dtype.kind in "biuf" and getattr(dtype, "fill_value", None) in (0,)
    }
    others = [j for j in numbered.columns if j not in stored]
    rest = nw.from_native(numbered[others] if stored else numbered, eager_only=True)
    columns = _columns(rest, [frame.columns[j] for j in others])
    if not stored:
        return _stacked(columns, len(frame))
    parts = {j: (array.sp_index.indices, array.sp_values) for j, array in stored.items()}
    parts |= {j: (np.arange(len(frame)), values) for j, values in zip(others, columns, strict=True)}
    rows, data = zip(*(parts[j] for j in numbered.columns), strict=True)
    starts = np.cumsum([0, *map(len, rows)])
    values = np.concatenate(data, dtype=np.result_type(np.float32, *{part.dtype for part in data}))
    wide = all(part.dtype.kind != "f" for part in data)
    return sp.csc_array(
        (values.astype(FLOAT64) if wide else values, np.concatenate(rows), starts), frame.shape
    )


def _columns(frame: Any, names: list[Any]) -> list[Array]:
    return [
        _numbers(column, name) for column, name in zip(frame.iter_columns(), names, strict=True)
    ]


def _numbers(column: Any, name: Any) -> Array:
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


def _stacked(columns: list[Array], rows: int) -> Array:
    dtype = np.result_type(*{column.dtype for column in columns}) if columns else FLOAT64
    values = np.empty((rows, len(columns)), dtype, order="F")
    for j, column in enumerate(columns):
        values[:, j] = column
    return values
