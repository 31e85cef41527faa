"""The extension module, and the records that it reads. No other module imports it."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt
import scipy.sparse as sp

from topsvd import _core as core

__all__ = [
    "Array",
    "Compressed",
    "Genotypes",
    "Masked",
    "Projection",
    "Request",
    "Residual",
    "RowSummary",
    "contract",
    "core",
    "native",
    "result_dtype",
]

Array: TypeAlias = npt.NDArray[Any]

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
EPSILON = {dtype: float(np.finfo(dtype).eps) for dtype in (FLOAT32, FLOAT64)}


def result_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Kind "V" is bfloat16, the only raw type that is let through."""
    return FLOAT32 if dtype.kind in "fV" and dtype.itemsize <= 4 else FLOAT64


def contract(tol: float | None, dtype: np.dtype[Any]) -> tuple[float, float]:
    """The relative tolerance, and the floor as a share of the largest value."""
    in_float = np.finfo(dtype).bits == 32  # For a complex type, those of each part.
    return core.default_tolerance(in_float) if tol is None else tol, core.floor_share(in_float)


class Request(NamedTuple):
    """topsvd::Request. Zero means an absent k, energy or thread count."""

    k: int = 0
    energy: float = 0.0
    exceeds_energy: bool = False
    method: str = "auto"
    center: bool = False
    center_values: Array | None = None
    scale: bool = False
    scale_values: Array | None = None
    binomial_scale: bool = False
    missing: str | None = None
    missing_value: float | None = None
    tol: float | None = None
    max_passes: int | None = None
    power_steps: int | None = None
    oversamples: int | None = None
    start: Array | None = None
    weights: Array | None = None
    compute_u: bool = False
    needs_error: bool = True
    float_vectors: bool = False
    seed: int = 0
    threads: int = 0

    @property
    def centers(self) -> bool:
        return self.center or self.center_values is not None

    @property
    def scales(self) -> bool:
        return self.scale or self.binomial_scale or self.scale_values is not None

    def samples_and_rank(self, shape: tuple[int, int]) -> tuple[float, int]:
        """How many rows X stands for, and how many dimensions its rows can span."""
        rows, columns = shape
        if self.scale_values is not None:
            columns -= int(np.isinf(self.scale_values).sum())
        if self.weights is None:
            return rows, min(rows, columns)
        samples = float(self.weights.sum())
        return samples, min(max(round(samples), int(np.count_nonzero(self.weights))), columns)


class Projection(NamedTuple):
    """topsvd::Projection: scores are ``((x - centre) / scale) @ components.T * gains``."""

    components: Array
    centre: Array | None = None
    scale: Array | None = None
    gains: Array | None = None
    fill: Array | None = None
    """What a missing entry counts as. None refuses one."""
    missing_code: float = math.nan
    centre_remainder: Array | None = None
    ridges: Array | None = None
    """If given, a gap counts as its expected value instead: see cpp/src/model/gaps.hpp."""

    @property
    def units(self) -> Any:
        """What undoes the scaling. A column of infinite scale stays at its centre."""
        return 1.0 if self.scale is None else np.where(np.isinf(self.scale), 0, self.scale)

    def dtype_for(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        return result_dtype(dtype) if self.components.dtype == FLOAT32 else FLOAT64


class RowSummary(NamedTuple):
    """topsvd::RowSummary."""

    samples: int
    mean: Array
    spreads: Array


class Compressed(NamedTuple):
    rows: int
    cols: int
    lines_are_rows: bool
    starts: Array
    indices: Array
    values: Array


class Masked(NamedTuple):
    values: Array
    mask: Array


class Genotypes(NamedTuple):
    """People by variants, as PLINK 1 packs them: a row of bytes for each variant."""

    codes: Array
    people: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.people, len(self.codes)

    @property
    def dtype(self) -> np.dtype[Any]:
        return FLOAT32


class Residual(NamedTuple):
    """topsvd::Regression, with its matrix: ``(block - shift - left.T @ right) * gains``."""

    block: Any
    shape: tuple[int, int]
    shift: Array | None
    fill: Array | None
    """What a missing entry of ``block - shift`` counts as."""
    missing_code: float
    left: Array
    right: Array
    gains: Array
    lengths: Array | None = None
    subtracted_ratio: float = 0.0


def native(block: Any) -> Any:
    """A block in memory, as the core takes it. Nothing large is copied."""
    if type(block) is np.ndarray or isinstance(block, Genotypes):
        return block
    if not sp.issparse(block):
        return Masked(block.data, block.mask)
    starts, indices = (_index_vector(part) for part in (block.indptr, block.indices))
    rows, cols = block.shape
    return Compressed(rows, cols, block.format == "csr", starts, indices, block.data)


def _index_vector(indices: Array) -> Array:
    if indices.dtype.kind not in "iu":
        raise ValueError(f"the sparse matrix is corrupt: its indices are {indices.dtype}")
    return np.require(indices, np.int32 if indices.dtype == np.int32 else np.int64, ["C", "A"])
