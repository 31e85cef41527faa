"""The labels of columns, as pandas and xarray keep them."""

import hashlib
import sys
from typing import Any

import numpy as np

from topsvd._native import Array
from topsvd._optional import is_instance


def index_of(X: Any, axis: int) -> Any:
    """The pandas Index along an axis of a Series or a DataArray, or None."""
    if is_instance(X, "pandas", "Series"):
        return X.index
    if is_instance(X, "xarray", "DataArray"):
        return X.indexes.get(X.dims[axis])
    return None


def in_order_of(name: str, values: Any, labels: Any) -> Array | None:
    """For each of X's `labels`, its place in a labelled vector. None keeps the order as it is."""
    own = index_of(values, 0)
    if own is None or labels is None:
        return None
    pandas = sys.modules["pandas"]
    wanted = labels if isinstance(labels, pandas.Index) else pandas.Index(labels)
    if own.nlevels > 1 and list(own.names) != list(wanted.names) and _same_names(own, wanted):
        own = own.reorder_levels(wanted.names)
    if own.equals(wanted) or digest_of(own) == digest_of(wanted):
        return None
    if len(own) == len(wanted) and own.is_unique and wanted.is_unique:
        places = own.get_indexer(wanted)
        if (places >= 0).all():
            return places
    if any(index.equals(pandas.RangeIndex(len(index))) for index in (own, wanted)):
        return None  # pandas numbers what has no labels.
    absent, foreign = (list(a[~a.isin(b)][:3]) for a, b in ((wanted, own), (own, wanted)))
    raise ValueError(
        f"the labels of {name} do not match X's columns one to one: it lacks {absent}, and X lacks "
        f"{foreign}; give it X's labels, or pass a plain array in X's order"[:600]
    )


def digest_of(index: Any) -> str:
    """The same for equal labels in the same order, whatever type of number or time holds them."""
    digest = hashlib.sha256()
    for level in range(index.nlevels):
        values = np.asarray(index.get_level_values(level))
        if values.dtype.kind in "iuf":
            whole = bool((values == np.rint(values)).all())
            # Files hold the same grid as float32 or as float64. Adding zero takes the sign off -0.
            digest.update((values.astype("f8" if whole else "f4").astype("<f8") + 0.0).tobytes())
        elif values.dtype.kind in "mM":
            digest.update(values.astype(f"<{values.dtype.kind}8[us]").tobytes())
        else:
            digest.update("\0".join(map(str, values)).encode(errors="replace"))
    return digest.hexdigest()


def _same_names(first: Any, second: Any) -> bool:
    return set(first.names) == set(second.names) and len(set(first.names)) == first.nlevels
