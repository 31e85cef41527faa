"""Checks of the arguments that a request is made from."""

import math
import numbers
from collections.abc import Collection
from typing import Any

import numpy as np

from topsvd._labels import in_order_of
from topsvd._native import Array

METHODS = ("auto", "power", "randomized", "krylov", "gram", "full")
MISSING = ("mean", "fit")
NORMALIZERS = ("auto", "QR", "OR", "LU", "none")  # scikit-learn's TruncatedSVD spells it "OR".

_MOST_THREADS = 1024
_LARGEST_COUNT = 2**40


def is_integer(value: object) -> bool:
    return isinstance(value, (int, np.integer)) and not isinstance(value, bool)


def integer(name: str, value: Any, low: int, high: int | None = None) -> int:
    if is_integer(value) and low <= value and (high is None or value <= high):
        return min(int(value), _LARGEST_COUNT)
    allowed = f"of at least {low}" if high is None else f"from {low} to {high}"
    if not is_integer(value):
        raise ArgumentTypeError(f"{name}={value!r} is not allowed; use an integer {allowed}")
    raise ValueError(f"{name}={value} is out of range; use an integer {allowed}")


def real(name: str, value: Any, allowed: str) -> float:
    if not isinstance(value, numbers.Real) or isinstance(value, bool):
        raise ArgumentTypeError(f"{name}={value!r} is not allowed; use {allowed}")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, (int, np.bool_)) or value not in (0, 1):
        raise ArgumentTypeError(f"{name}={value!r} is not allowed; use True or False")
    return bool(value)


def choice(name: str, value: Any, allowed: Collection[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name}={value!r} is unknown; use one of {', '.join(map(repr, allowed))}")
    return value


def tolerance(tol: Any) -> float | None:
    return None if tol is None else real("tol", tol, "None or a number in [0, 1)")


def pass_cap(max_passes: Any) -> int | None:
    return None if max_passes is None else integer("max_passes", max_passes, 1)


def power_steps(name: str, steps: Any) -> int | None:
    automatic = steps is None or (isinstance(steps, str) and steps == "auto")
    return None if automatic else integer(name, steps, 0)


def thread_count(n_threads: Any) -> int:
    return 0 if n_threads is None else integer("n_threads", n_threads, 1, _MOST_THREADS)


def seed_from(random_state: Any) -> int:
    if random_state is None:
        return 0
    if isinstance(random_state, (np.random.Generator, np.random.RandomState)):
        return int.from_bytes(random_state.bytes(8), "little")
    if not is_integer(random_state) or random_state < 0:
        raise ArgumentTypeError(
            f"random_state={random_state!r} is not allowed; use None, an integer of at least 0, "
            "a Generator or a RandomState"
        )
    return int(random_state) % 2**64


def real_array(name: str, values: Any, *, or_complex: bool = False) -> Array:
    array = np.asarray(values)
    if or_complex and array.dtype.kind in "biufc":
        return array.astype(np.complex128)
    if array.dtype.kind not in "biufO" or np.ma.is_masked(values):
        raise ValueError(f"{name} must hold real numbers, none of them masked")
    return array.astype(np.float64, copy=False)


def start_rows(start: Any, columns: int, dtype: np.dtype[Any]) -> Array | None:
    if start is None:
        return None
    rows = np.atleast_2d(real_array("start", start, or_complex=dtype.kind == "c"))
    if rows.ndim != 2 or rows.shape[1] != columns:
        raise ValueError(f"start has shape {rows.shape}; it needs rows of {columns} entries, as Vt")
    return rows


def row_weights(sample_weight: Any, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = real_array("sample_weight", sample_weight)
    if weights.shape not in ((), (rows,)):
        raise ValueError(f"sample_weight has shape {weights.shape}; it needs shape ({rows},)")
    return np.broadcast_to(weights, rows)


def standardization(
    matrix: Any, center: Any, scale: Any, missing: Any, missing_values: Any
) -> dict[str, Any]:
    """The fields of a Request that say how a Matrix is to be centred, scaled and filled."""
    binomial = isinstance(scale, str) and scale == "binomial"
    center_values = _per_column("center", center, matrix, matrix.dtype.kind == "c")
    scale_values = _per_column("scale", scale, matrix)
    return {
        "center": center_values is None and _switch("center", center, ""),
        "center_values": center_values,
        "scale": scale_values is None and not binomial and _switch("scale", scale, "'binomial', "),
        "scale_values": scale_values,
        "binomial_scale": binomial,
        "missing": None if missing is None else choice("missing", missing, MISSING),
        "missing_value": missing_code(missing_values, matrix.dtype),
    }


def missing_code(code: Any, dtype: np.dtype[Any]) -> float | None:
    """As an entry of this dtype would hold it. None where NaN alone is missing."""
    if code is None:
        return None
    value = real("missing_values", code, "None or a number")
    if math.isinf(value):
        raise ValueError("missing_values is an infinity, which never means missing; give a number")
    if dtype.kind in "biu":
        return value if value.is_integer() else None
    if dtype.type is np.void:  # PyTorch's bfloat16.
        bits = int(np.float32(min(max(value, -3.4e38), 3.4e38)).view(np.uint32))
        value = float(np.uint32((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32))
    elif dtype.kind != "c":
        with np.errstate(over="ignore"):
            value = float(dtype.type(value))
    return value if math.isfinite(value) else None


def _switch(name: str, value: Any, further: str) -> bool:
    try:
        return flag(name, value)
    except ArgumentTypeError:
        raise ArgumentTypeError(
            f"{name}={repr(value)[:40]} is not allowed; use True, False, {further}or a value for "
            "each column"
        ) from None


def _per_column(name: str, values: Any, matrix: Any, or_complex: bool = False) -> Array | None:
    if isinstance(values, (int, str)) or np.ndim(values) == 0:
        return None
    if np.ma.is_masked(values):  # As the means of a masked array are, where nothing is observed.
        values = np.ma.filled(values * 1.0, np.nan)
    array, columns = real_array(name, values, or_complex=or_complex), matrix.shape[1]
    if array.ndim == 1 and (order := in_order_of(name, values, matrix.labels)) is not None:
        return array[order]
    if array.shape != (columns,):
        raise ValueError(
            f"{name} has shape {array.shape}; it needs one value for each of {columns} columns"
        )
    return array


class ArgumentTypeError(ValueError, TypeError):
    """Both, like scikit-learn's errors for a bad parameter."""
