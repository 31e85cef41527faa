"""Reads pandas and polars frames, without importing either."""

import numbers
from typing import Any

import numpy as np

from topsvd._sweeps import Array


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "dtypes") and hasattr(X, "to_numpy")


def frame_values(frame: Any) -> Array:
    """Missing values become NaN, which the first pass finds."""
    return _pandas_values(frame) if hasattr(frame, "iloc") else _polars_values(frame)


def _refusal(name: object, dtype: object) -> ValueError:
    return ValueError(
        f"column {name!r} has type {dtype}, which is not a real number; drop it or encode it"
    )


def _pandas_values(frame: Any) -> Array:
    stored = set()
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "biuf":
            plain = isinstance(dtype, np.dtype)
            stored.add(dtype if plain else np.dtype("f4" if _is_single(dtype) else "f8"))
        elif dtype == np.dtype(object) and all(map(_is_number, frame.iloc[:, position].dropna())):
            stored.add(np.dtype("f8"))
        else:
            raise _refusal(frame.columns[position], dtype)
    common = np.result_type(*stored) if stored else np.dtype("f8")
    if all(isinstance(dtype, np.dtype) and dtype.kind != "O" for dtype in frame.dtypes):
        return frame.to_numpy(dtype=common)
    values = np.empty(frame.shape, common, order="F")
    for position in range(frame.shape[1]):
        values[:, position] = frame.iloc[:, position].to_numpy(dtype=common, na_value=np.nan)
    return values


def _is_single(dtype: Any) -> bool:
    return dtype.kind == "f" and getattr(dtype, "itemsize", 8) <= 4


def _is_number(entry: object) -> bool:
    return isinstance(entry, numbers.Number | np.bool_) and not isinstance(entry, complex)


def _polars_values(frame: Any) -> Array:
    for name, dtype in zip(frame.columns, frame.dtypes, strict=True):
        if not (dtype.is_numeric() or str(dtype) == "Boolean"):
            raise _refusal(name, dtype)
    values = frame.to_numpy()
    return frame.cast(float).to_numpy() if values.dtype == object else values
