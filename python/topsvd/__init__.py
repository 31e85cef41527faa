"""Fast PCA and truncated SVD on CPUs, with the accuracy stated and kept."""

import importlib
from typing import TYPE_CHECKING, Any

from topsvd._config import show_config
from topsvd._eigh import eigh
from topsvd._inputs.bed import open_bed
from topsvd._inputs.parquet import open_parquet
from topsvd._result import SVDResult
from topsvd._solve import ConvergenceWarning
from topsvd._svd import svd
from topsvd._varimax import varimax
from topsvd._version import __version__ as __version__

if TYPE_CHECKING:
    from topsvd import compat as compat
    from topsvd import plot
    from topsvd import scanpy as scanpy
    from topsvd._estimators.incremental import IncrementalPCA
    from topsvd._estimators.loading import load
    from topsvd._estimators.pca import PCA
    from topsvd._estimators.truncated_svd import TruncatedSVD
    from topsvd._patch import patch, unpatch

# Without `compat` and `scanpy`, which a star import would put in place of other packages.
__all__ = [
    "PCA",
    "ConvergenceWarning",
    "IncrementalPCA",
    "SVDResult",
    "TruncatedSVD",
    "eigh",
    "load",
    "open_bed",
    "open_parquet",
    "patch",
    "plot",
    "show_config",
    "svd",
    "unpatch",
    "varimax",
]

# Importing scikit-learn takes longer than many decompositions, so these wait for their first use.
_HOMES = {
    "PCA": "_estimators.pca",
    "TruncatedSVD": "_estimators.truncated_svd",
    "IncrementalPCA": "_estimators.incremental",
    "load": "_estimators.loading",
    "patch": "_patch",
    "unpatch": "_patch",
}


def __getattr__(name: str) -> Any:
    if name in ("compat", "plot", "scanpy"):
        return importlib.import_module(f"topsvd.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'topsvd' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"topsvd.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__", "compat", "scanpy"]
