"""Which functions the patch replaces, which of their calls topsvd takes, and how.

A hook takes the arguments that the caller gave, by name. It raises `Declined`, or any error for bad
input, to leave the call to the original.
"""

import math
import numbers
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from topsvd import compat
from topsvd._eigh import eigh
from topsvd._svd import svd

_FEWEST_ENTRIES = 2500
"""Below this, checking a call costs as much as the original takes to solve it."""


_SMALLEST_KERNEL = 500
"""With fewer rows, LAPACK finds a few eigenpairs about as quickly as Lanczos does."""


class Declined(Exception):
    """Its message says why a call goes to the original."""


class Hook(NamedTuple):
    label: str
    module: str
    paths: tuple[str, ...]
    """The function's name in the newest versions, and then in older ones."""
    signatures: tuple[str, ...]
    serve: Callable[..., Any]
    everywhere: bool = False
    """Whether to replace the function in every module that has it, or only in this one."""


def _require(condition: Any, otherwise: str) -> None:
    if not condition:
        raise Declined(otherwise)


def _require_stored(A: Any, fewest_entries: int = 0) -> None:
    compressed = sp.issparse(A) and A.format in ("csr", "csc", "coo")
    _require(
        compressed or type(A) in (np.ndarray, np.memmap),
        "it is not an array or a compressed sparse matrix",
    )
    _require(A.ndim == 2 and A.dtype.char in "fd", "it is not a matrix of float32 or float64")
    _require(math.prod(A.shape) >= fewest_entries, "the matrix is too small to gain")


def _require_defaults(options: dict[str, Any]) -> None:
    for name, value in options.items():
        _require(value is None, f"{name} is given")


def _require_start(v0: Any, size: int) -> None:
    """It is only checked: a start changes no accurate answer."""
    valid = v0 is None or (
        np.shape(v0) == (size,)
        and np.asarray(v0).dtype.kind == "f"
        and np.isfinite(v0).all()
        and np.any(v0)
    )
    _require(valid, "v0 is unusual")


def _pca(
    self: Any, X: Any, n_components: Any, xp: Any, is_array_api_compliant: bool = False
) -> Any:
    _require_stored(X)
    (rows, columns), solver, most = X.shape, self._fit_svd_solver, min(X.shape)
    direct = solver in ("full", "covariance_eigh")
    if isinstance(n_components, numbers.Integral):
        _require(1 <= int(n_components) <= most - (solver == "arpack"), "n_components is unusual")
        size: dict[str, Any] = {"k": n_components}
    else:
        _require(direct and not isinstance(n_components, str), "n_components is unusual")
        size = {"energy": n_components}
    _require(rows > 1, "there is one row")
    if solver == "covariance_eigh" and not sp.issparse(X):
        _require(
            X.dtype == np.float64 and 2 * size.get("k", 1) <= most,
            "its own Gram matrix is as quick",
        )
    # A randomized block that spans the whole matrix is exact too.
    direct |= solver == "randomized" and n_components + self.n_oversamples >= most
    tol = 0 if direct else min(self.tol, 0.5) ** 2 if solver == "arpack" else None
    _require(solver != "randomized" or self.iterated_power == "auto", "its steps are fixed")
    found = svd(
        X,
        **size,
        center=True,
        tol=tol,
        compute_u=solver != "covariance_eigh",
        random_state=self.random_state,
    )
    s, count = found.s.astype(np.float64), len(found.s)
    total = s @ s + found.frobenius_error**2
    _require(
        np.finfo(X.dtype).tiny ** 0.5 < total < np.finfo(X.dtype).max,
        "the variances are out of range",
    )
    # scikit-learn's Gram route counts an eigenvalue for every column, even where rows are fewer.
    left_out = (columns if solver == "covariance_eigh" else most) - count
    self.mean_ = np.asarray(found.mean, X.dtype)
    self.n_samples_, self.n_components_ = rows, count
    self.components_, self.singular_values_ = found.Vt, found.s.copy()
    self.explained_variance_ = (s**2 / (rows - 1)).astype(X.dtype)
    self.explained_variance_ratio_ = (s**2 / total).astype(X.dtype)
    self.noise_variance_ = (
        X.dtype.type(found.frobenius_error**2 / (rows - 1) / left_out) if count < most else 0.0
    )
    return found.U, found.s, found.Vt, X, False, xp


def _randomized_svd(
    M: Any, n_components: int, *, usual_steps: int | None = None, **options: Any
) -> Any:
    """An estimator passes its own default number of steps, which the user has not fixed."""
    _require_stored(M, _FEWEST_ENTRIES)
    block = n_components + options.get("n_oversamples", 10)
    _require(block < min(M.shape), "its block spans the whole matrix, so it is exact")
    if options.get("n_iter") == usual_steps:
        options["n_iter"] = "auto"
    if options.get("n_iter", "auto") != "auto":
        _require(
            sp.issparse(M) or n_components <= 50, "fixed steps on a wide block are as quick there"
        )
    return compat.randomized_svd(M, n_components, **options)


def _svds(
    A: Any,
    k: int = 6,
    tol: float = 0,
    which: str = "LM",
    v0: Any = None,
    return_singular_vectors: Any = True,
    solver: str = "arpack",
    rng: Any = None,
    random_state: Any = None,
    **others: Any,
) -> Any:
    _require_stored(A)
    _require_defaults(others)
    _require(k < min(A.shape), "k is not below the shorter side")
    _require(solver != "lobpcg" or 5 * k <= min(A.shape), "LOBPCG turns to a dense solver")
    _require_start(v0, A.shape[0] if solver == "propack" else min(A.shape))
    options = {"return_singular_vectors": return_singular_vectors, "solver": solver}
    return compat.svds(A, k, tol=tol, which=which, rng=rng, random_state=random_state, **options)


def _eigsh(
    A: Any,
    k: int = 6,
    sigma: float | None = None,
    which: str = "LM",
    v0: Any = None,
    tol: float = 0,
    return_eigenvectors: bool = True,
    mode: str = "normal",
    rng: Any = None,
    **others: Any,
) -> Any:
    _require_stored(A)
    _require_defaults(others)
    _require(isinstance(k, numbers.Integral) and k < A.shape[0], "k is not below the size")
    _require_start(v0, A.shape[0])
    _require(sigma is None and which != "SM", "the factorisation takes most of the time")
    _require(not sp.issparse(A) or k >= 4, "a few pairs of a sparse matrix are as quick there")
    return compat.eigsh(
        A, k, which=which, tol=tol, return_eigenvectors=return_eigenvectors, mode=mode, rng=rng
    )


def _kernel_eigh(a: Any, subset_by_index: Any = None, **others: Any) -> Any:
    _require_stored(a, _SMALLEST_KERNEL**2)
    _require(
        not others and subset_by_index is not None and subset_by_index[1] == len(a) - 1,
        "the call is unusual",
    )
    values, vectors = eigh(a, len(a) - subset_by_index[0], tol=0)
    return values[::-1].copy(), np.ascontiguousarray(vectors[:, ::-1])


_RANDOMIZED_NAMES = ("_randomized_svd", "randomized_svd")
_RANDOMIZED = (
    "M n_components n_oversamples n_iter power_iteration_normalizer transpose flip_sign "
    "random_state svd_lapack_driver",
)
_SVDS = "A k ncv tol which v0 maxiter return_singular_vectors solver "
_EIGSH = "A k M sigma which v0 ncv maxiter tol return_eigenvectors Minv OPinv mode"
_EIGH = (
    "a b lower eigvals_only overwrite_a overwrite_b {}type check_finite subset_by_index "
    "subset_by_value driver"
)

HOOKS = [
    Hook(
        "PCA",
        "sklearn.decomposition._pca",
        ("PCA._fit_full",),
        ("self X n_components xp is_array_api_compliant",),
        _pca,
    ),
    Hook(
        "PCA",
        "sklearn.decomposition._pca",
        ("PCA._fit_truncated",),
        ("self X n_components xp",),
        _pca,
    ),
    Hook(
        "KernelPCA",
        "sklearn.decomposition._kernel_pca",
        ("eigh",),
        (_EIGH.format(""), _EIGH.format("turbo eigvals ")),
        _kernel_eigh,
    ),
    Hook(
        "TruncatedSVD",
        "sklearn.decomposition._truncated_svd",
        _RANDOMIZED_NAMES,
        _RANDOMIZED,
        partial(_randomized_svd, usual_steps=5),
    ),
    Hook(
        "FactorAnalysis",
        "sklearn.decomposition._factor_analysis",
        _RANDOMIZED_NAMES,
        _RANDOMIZED,
        partial(_randomized_svd, usual_steps=3),
    ),
    Hook(
        "randomized_svd",
        "sklearn.utils.extmath",
        _RANDOMIZED_NAMES,
        _RANDOMIZED,
        _randomized_svd,
        everywhere=True,
    ),
    Hook(
        "svds",
        "scipy.sparse.linalg",
        ("svds",),
        (_SVDS + "rng options random_state", _SVDS + "rng options", _SVDS + "random_state options"),
        _svds,
        everywhere=True,
    ),
    Hook(
        "eigsh",
        "scipy.sparse.linalg",
        ("eigsh",),
        (_EIGSH, _EIGSH + " rng"),
        _eigsh,
        everywhere=True,
    ),
]
