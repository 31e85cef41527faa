"""Fast PCA and truncated SVD on CPUs, with the accuracy stated and kept."""

import importlib
from typing import TYPE_CHECKING, Any

from topsvd._config import show_config
from topsvd._engine import ConvergenceWarning
from topsvd._svd import SVDResult, svd

if TYPE_CHECKING:
    from topsvd import plot
    from topsvd._incremental import IncrementalPCA
    from topsvd._pca import PCA
    from topsvd._storage import load
    from topsvd._truncated_svd import TruncatedSVD

__version__ = "0.1.0"

__all__ = [
    "PCA",
    "ConvergenceWarning",
    "IncrementalPCA",
    "SVDResult",
    "TruncatedSVD",
    "load",
    "plot",
    "show_config",
    "svd",
]

# Importing scikit-learn takes longer than many decompositions, so these wait for their first use.
_HOMES = {
    "PCA": "_pca",
    "TruncatedSVD": "_truncated_svd",
    "IncrementalPCA": "_incremental",
    "load": "_storage",
}


def __getattr__(name: str) -> Any:
    if name == "plot":
        return importlib.import_module("topsvd.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'topsvd' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"topsvd.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
