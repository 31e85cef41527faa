"""A stand-in for `scanpy.pp.pca`. It works on AnnData objects, and does not import scanpy."""

from typing import Any

import numpy as np

from topsvd import _request as check
from topsvd._estimators.pca import PCA
from topsvd._estimators.truncated_svd import TruncatedSVD
from topsvd._inputs.subset import some_columns
from topsvd._native import Array

__all__ = ["pca"]

_USUAL_COUNT = 50
_IF_MARKED: Any = object()


def pca(
    data: Any,
    n_comps: int | None = None,
    *,
    layer: str | None = None,
    zero_center: bool | None = True,
    scale: bool = False,
    mask_var: Any = _IF_MARKED,
    key_added: str | None = None,
    dtype: Any = "float32",
    random_state: Any = 0,
    copy: bool = False,
) -> Any:
    """Principal components of an AnnData, written where `scanpy.pp.pca` writes them.

    The scores go to ``obsm["X_pca"]``, the components to ``varm["PCs"]``, and the variances to
    ``uns["pca"]``. The matrix may be in memory, backed by a file, or a Dask array.

    Parameters
    ----------
    data : AnnData
    n_comps : int
        By default 50, or one less than the shorter side.
    layer : str
        Use this layer in place of `X`.
    zero_center : bool
        False gives the truncated SVD of the matrix as it is.
    scale : bool
        Divide each gene by its standard deviation, without making a sparse matrix dense.
    mask_var : str, boolean array or None
        The genes to use, or their column of `var`. By default "highly_variable", if there is one.
    key_added : str
        The one key for all three results.
    dtype : dtype
        Of the scores.
    random_state : int, Generator or RandomState
    copy : bool
        Return a copy with the results, and leave `data` as it is.
    """
    if not hasattr(type(data), "obsm"):
        raise check.ArgumentTypeError(
            f"data is a {type(data).__name__}, not an AnnData; use topsvd.PCA for a plain matrix"
        )
    centres = zero_center is None or check.flag("zero_center", zero_center)
    if np.dtype(dtype).kind != "f":
        raise ValueError(f"dtype={dtype!r} would round the scores; use 'float32' or 'float64'")
    if mask_var is _IF_MARKED:
        mask_var = "highly_variable" if "highly_variable" in data.var.columns else None
    genes = _genes(data, mask_var)
    X = _matrix(data, layer)
    X = X if len(genes) == data.n_vars else some_columns(X, genes)
    if n_comps is None:
        n_comps = max(1, min(_USUAL_COUNT, min(X.shape) - 1))
    count = check.integer("n_comps", n_comps, 1, min(X.shape))
    if check.flag("scale", scale) or centres:
        model = PCA(count, center=centres, scale=scale, random_state=random_state)
    else:
        model = TruncatedSVD(count, random_state=random_state)
    scores = model.set_output(transform="default").fit_transform(X).astype(dtype, copy=False)

    if check.flag("copy", copy):
        data = data.to_memory(copy=True) if data.isbacked else data.copy()
    components = np.zeros(
        (data.n_vars, count), model.components_.dtype if mask_var is None else "f8"
    )
    components[genes] = model.components_.T
    marked = isinstance(mask_var, str) and mask_var == "highly_variable"
    params = {"zero_center": zero_center, "use_highly_variable": marked, "mask_var": mask_var}
    data.obsm[key_added or "X_pca"] = scores
    data.varm[key_added or "PCs"] = components
    data.uns[key_added or "pca"] = {
        "params": params | {"layer": layer} if layer is not None else params,
        "variance": model.explained_variance_,
        "variance_ratio": model.explained_variance_ratio_,
    }
    return data if copy else None


def _matrix(data: Any, layer: str | None) -> Any:
    if layer is not None and layer not in data.layers:
        raise ValueError(f"layer={layer!r} is not among the layers {list(data.layers)}")
    X = data.X if layer is None else data.layers[layer]
    if X is None:
        raise ValueError("the AnnData has no X; name a layer")
    return X


def _genes(data: Any, mask_var: Any) -> Array:
    if mask_var is None:
        return np.arange(data.n_vars)
    if isinstance(mask_var, str) and mask_var not in data.var.columns:
        raise ValueError(f"mask_var={mask_var!r} is not a column of var; name one, or give a mask")
    mask = np.asarray(data.var[mask_var] if isinstance(mask_var, str) else mask_var)
    if mask.dtype == object and set(map(type, mask)) <= {bool, np.bool_}:
        mask = mask.astype(bool)
    if mask.dtype != bool or mask.shape != (data.n_vars,) or not mask.any():
        raise ValueError(
            f"mask_var must be a boolean for each of the {data.n_vars} genes, at least one true"
        )
    return np.flatnonzero(mask)
