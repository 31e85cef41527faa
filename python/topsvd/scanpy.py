"""A stand-in for `scanpy.pp.pca`. It works on AnnData objects, and does not import scanpy."""

import math
import re
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from topsvd import _request as check
from topsvd._estimators.pca import PCA
from topsvd._estimators.truncated_svd import TruncatedSVD
from topsvd._inputs.subset import some_columns
from topsvd._native import Array
from topsvd._svd import svd

__all__ = ["pca"]

_USUAL_COUNT = 50
_EXACT_SOLVERS = ("arpack", "covariance_eigh", "full", "lobpcg", "tsqr")
_IF_MARKED: Any = object()


class PcaResult(NamedTuple):
    embedding: Any
    loadings: Any


def pca(
    data: Any,
    n_comps: int | None = None,
    *,
    layer: str | None = None,
    obsm: str | None = None,
    use: Any = None,
    zero_center: bool | None = True,
    scale: bool = False,
    regress_out: Any = None,
    svd_solver: str | None = None,
    chunked: bool = False,
    chunk_size: int | None = None,
    mask_var: Any = _IF_MARKED,
    mask: Any = _IF_MARKED,
    use_highly_variable: bool | None = None,
    key_added: str | None = None,
    out: Any = False,
    return_info: bool = False,
    dtype: Any = "float32",
    random_state: Any = 0,
    rng: Any = None,
    copy: bool = False,
) -> Any:
    """Principal components of an AnnData, written where `scanpy.pp.pca` writes them.

    The scores go to ``obsm["X_pca"]``, the components to ``varm["PCs"]``, and the variances to
    ``uns["pca"]``. The matrix may be in memory, backed by a file, or a Dask array.

    Parameters
    ----------
    data : AnnData or matrix
        For a bare matrix, the scores are returned.
    n_comps : int
        By default `scanpy.settings.N_PCS`, or one less than the shorter side.
    layer, obsm : str
        Use this entry of `layers` or of `obsm` in place of `X`.
    use : str or accessor
        The same, as scanpy 1.13 names it: "layers.counts" or ``A.obsm["X_scvi"]``.
    zero_center : bool
        False or None gives the truncated SVD of the matrix as it is.
    scale : bool
        Divide each gene by its standard deviation, without making a sparse matrix dense. What was
        subtracted and divided by goes to ``var["mean"]`` and ``var["std"]``.
    regress_out : str or list of str
        Columns of `obs` to regress out of each gene first, with a constant, as
        `scanpy.pp.regress_out` does. A categorical one stands for its categories. The matrix is
        left as it is.
    svd_solver : str
        The name of one of scanpy's exact solvers, such as "arpack", asks for the rounding floor.
        None, "auto" and "randomized" meet the default `tol` of `topsvd.svd`.
    chunked, chunk_size
        As in scanpy, `chunked` centres whatever `zero_center` says. A backed matrix is always read
        in blocks, so neither has another effect.
    mask_var : str, boolean array or None
        The genes to use, or their column of `var`. By default "highly_variable", if there is one.
    mask, use_highly_variable
        The same, as scanpy 1.13 and scanpy 1.11 also name it.
    key_added : str
        The one key for all three results.
    out : bool, str, accessor or mapping
        As in scanpy 1.13. True returns (embedding, loadings), and writes nothing.
    return_info : bool
        For a bare matrix, also return the components, the shares of variance and the variances.
    dtype : dtype
        Of the scores.
    random_state, rng : int, Generator or RandomState
    copy : bool
        Return a copy with the results, and leave `data` as it is.
    """
    if np.dtype(dtype).kind != "f":
        raise ValueError(f"dtype={dtype!r} would round the scores; use 'float32' or 'float64'")
    if svd_solver is not None:
        check.choice("svd_solver", svd_solver, ("auto", "randomized", *_EXACT_SOLVERS))
    if chunk_size is not None:
        check.integer("chunk_size", chunk_size, 1)
    centres = check.flag("chunked", chunked) or check.flag("zero_center", zero_center or False)
    seed = random_state if rng is None else np.random.default_rng(rng)
    options: dict[str, Any] = {
        "tol": 0.0 if svd_solver in _EXACT_SOLVERS else None,
        "random_state": seed,
    }
    centres |= regress_out is not None
    model: Any = (
        PCA(center=centres, scale=scale, **options)
        if check.flag("scale", scale) or centres
        else TruncatedSVD(**options)
    ).set_output(transform="default")
    genes_asked = _one_mask(mask_var, mask, use_highly_variable)

    if not hasattr(type(data), "obsm"):
        if out is not False or any(place is not None for place in (layer, obsm, use, regress_out)):
            raise ValueError(
                "layer, obsm, use, out and regress_out need an AnnData, but data is a bare matrix"
            )
        X = data if hasattr(data, "shape") else np.asarray(data)
        genes = _genes(None, None if genes_asked is _IF_MARKED else genes_asked, X.shape[1])
        scores = _fit(model, X, genes, n_comps, None).astype(dtype, copy=False)
        details = model.components_, model.explained_variance_ratio_, model.explained_variance_
        return (scores, *details) if return_info else scores

    slot, key = _source(layer, obsm, use)
    X, of_genes = _matrix(data, slot, key), slot != "obsm"
    if genes_asked is _IF_MARKED:
        genes_asked = (
            "highly_variable" if of_genes and "highly_variable" in data.var.columns else None
        )
    elif genes_asked is not None and not of_genes:
        raise ValueError("a mask chooses genes, but the columns of an obsm entry are not genes")
    genes = _genes(data.var, genes_asked, X.shape[1])
    places = _places(out, key_added, of_genes)
    if places and data.is_view and data.isbacked and not check.flag("copy", copy):
        raise ValueError(
            "a backed view cannot take the results; pass copy=True, or call its to_memory()"
        )
    if regress_out is not None:
        model = _Regressed(_covariates(data.obs, regress_out), scale, options)
    names = data.var_names if of_genes else None
    scores = _fit(model, X, genes, n_comps, names).astype(dtype, copy=False)
    components = np.zeros(
        (X.shape[1], len(model.components_)),
        model.components_.dtype if genes_asked is None else "f8",
    )
    components[genes] = model.components_.T
    if not places:
        return PcaResult(scores, components)

    if check.flag("copy", copy):
        data = data.to_memory(copy=True) if data.isbacked else data.copy()
    data.obsm[places["obsm"]] = scores
    if "varm" in places:
        data.varm[places["varm"]] = components
    if scale and of_genes:
        for name, used, unused in (("mean", model._mean, 0.0), ("std", model.scale_, 1.0)):
            column = np.array(data.var.get(name, np.full(data.n_vars, unused)), np.float64)
            column[genes] = used
            data.var[name] = column
    marked = isinstance(genes_asked, str) and genes_asked == "highly_variable"
    params = {"zero_center": zero_center, "use_highly_variable": marked, "mask_var": genes_asked}
    data.uns[places["uns"]] = {
        "params": params | ({} if key is None else {"layer" if of_genes else "obsm": key}),
        "variance": model.explained_variance_,
        "variance_ratio": model.explained_variance_ratio_,
    } | ({} if of_genes else {"components": components})
    return data if copy else None


class _Regressed:
    """The little of a PCA's interface that `pca` uses, on `svd` with covariates."""

    n_components: int

    def __init__(self, covariates: Any, scale: bool, options: dict[str, Any]) -> None:
        self._options = {"center": True, "scale": scale, "covariates": covariates, **options}

    def fit_transform(self, X: Any) -> Array:
        U, s, self.components_ = found = svd(X, self.n_components, **self._options)
        self._mean, self.scale_ = found.mean, found.scale
        norm = math.hypot(found.frobenius_error, *s.tolist())
        self.explained_variance_ = s**2 / max(X.shape[0] - 1, 1)
        self.explained_variance_ratio_ = (s / (norm or 1)) ** 2
        return U * s


def _covariates(obs: Any, keys: Any) -> Any:
    keys = [keys] if isinstance(keys, str) else list(keys)
    if not keys or not all(key in obs.columns for key in keys):
        raise ValueError(f"regress_out={keys!r} must name columns of obs, from {list(obs.columns)}")
    for key in keys:
        if (gaps := obs[key].isna()).any():
            raise ValueError(
                f"obs[{key!r}] is missing for the cell {gaps.idxmax()!r}, so it cannot be "
                "regressed out; fill it, or drop that cell"
            )
    return sys.modules["pandas"].get_dummies(obs[list(dict.fromkeys(keys))])


def _fit(model: Any, X: Any, genes: Array, n_comps: int | None, names: Any) -> Any:
    X = X if len(genes) == X.shape[1] else some_columns(X, genes)
    if n_comps is None:
        usual = getattr(getattr(sys.modules.get("scanpy"), "settings", None), "N_PCS", _USUAL_COUNT)
        n_comps = max(1, min(usual, min(X.shape) - 1))
    model.n_components = check.integer("n_comps", n_comps, 1, min(X.shape))
    try:
        return model.fit_transform(X)
    except ValueError as error:
        if (column := getattr(error, "column", None)) is not None:
            gene = error.column = int(genes[column])  # type: ignore[attr-defined]
            name = "" if names is None else f" ({names[gene]!r})"
            error.args = (str(error).replace(f"column {column};", f"column {gene}{name};", 1),)
        raise


def _place(name: str, given: Any, slots: tuple[str, ...]) -> tuple[str, str | None]:
    """The slot and the key that a string or one of anndata's accessors stands for."""
    slot, key = None, None
    if isinstance(given, str):
        if match := re.fullmatch(r"""(\w+)(?:\.(.+)|\[['"](.+)['"]\])?""", given):
            slot, key = match[1].replace("X", "layers"), match[2] or match[3]
    elif hasattr(given, "idx"):
        slot, key = getattr(given.acc, "dim", None), given.idx
    elif hasattr(given, "k"):
        slot, key = f"{given.dim}m" if hasattr(given, "dim") else "layers", given.k
    if slot is None or slot not in slots or (key is None and slot != "layers"):
        raise ValueError(
            f"{name}={given!r} is not allowed; name an entry of {' or '.join(slots)}, "
            f"as in '{slots[0]}.key'"
        )
    return slot, key


def _source(layer: str | None, obsm: str | None, use: Any) -> tuple[str, str | None]:
    if sum(place is not None for place in (layer, obsm, use)) > 1:
        raise ValueError("give only one of layer, obsm and use")
    if use is not None:
        return _place("use", use, ("layers", "obsm"))
    return ("layers", layer) if obsm is None else ("obsm", obsm)


def _matrix(data: Any, slot: str, key: str | None) -> Any:
    if key is not None and key not in getattr(data, slot):
        raise ValueError(f"{key!r} is not among the {slot} {list(getattr(data, slot))}")
    X = data.X if key is None else getattr(data, slot)[key]
    if X is None:
        raise ValueError("the AnnData has no X; name a layer")
    return X


def _places(out: Any, key_added: Any, of_genes: bool) -> dict[str, Any]:
    """The key in each slot that is to be written."""
    if key_added is not None and (out is not False or not isinstance(key_added, str)):
        raise ValueError("key_added must be a string, and cannot be given with out")
    if out is True:
        return {}
    if isinstance(out, Mapping):
        if not {"embedding"} <= out.keys() <= {"embedding", "loadings"}:
            raise ValueError("out must name 'embedding', and may name 'loadings' too")
        key = _place("out", out["embedding"], ("obsm",))[1]
        loadings = (
            dict([_place("out", out["loadings"], ("varm",))])
            if of_genes and "loadings" in out
            else {}
        )
        return {"obsm": key, "uns": key} | loadings
    key = key_added if out is False else _place("out", out, ("obsm",))[1]
    return {"obsm": key or "X_pca", "uns": key or "pca"} | (
        {"varm": key or "PCs"} if of_genes else {}
    )


def _one_mask(mask_var: Any, mask: Any, use_highly_variable: bool | None) -> Any:
    given = [] if mask_var is _IF_MARKED else [mask_var]
    if mask is not _IF_MARKED:
        named = isinstance(mask, str) or hasattr(mask, "idx")
        given.append(_place("mask", mask, ("var",))[1] if named else mask)
    if use_highly_variable is not None:
        given.append("highly_variable" if use_highly_variable else None)
    if len(given) > 1:
        raise ValueError("give only one of mask_var, mask and use_highly_variable")
    return given[0] if given else _IF_MARKED


def _genes(var: Any, asked: Any, count: int) -> Array:
    if asked is None:
        return np.arange(count)
    if isinstance(asked, str) and (var is None or asked not in var.columns):
        raise ValueError(f"mask_var={asked!r} is not a column of var; name one, or give a mask")
    mask = np.asarray(var[asked] if isinstance(asked, str) else asked)
    if mask.dtype == object and set(map(type, mask)) <= {bool, np.bool_}:
        mask = mask.astype(bool)
    if mask.dtype != bool or mask.shape != (count,) or not mask.any():
        raise ValueError(
            f"mask_var must be a boolean for each of the {count} genes, at least one true"
        )
    return np.flatnonzero(mask)
