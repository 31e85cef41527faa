"""Stand-ins for functions of SciPy, scikit-learn and PyTorch, with their conventions."""

import math
import numbers
from typing import Any

import numpy as np
from scipy.sparse.linalg import aslinearoperator

from topsvd import _request as check
from topsvd._dispatch import solve
from topsvd._eigh import eigh
from topsvd._inputs import as_given, open_real_or_complex
from topsvd._inputs.base import Matrix
from topsvd._lowrank import pca_lowrank, svd_lowrank
from topsvd._native import Array, Request
from topsvd._rows import peak_phases
from topsvd._solve import warn_if_unconverged

__all__ = ["eigsh", "pca_lowrank", "randomized_svd", "svd_lowrank", "svds"]


_ENDS = {"LM": "magnitude", "LA": "largest", "SA": "smallest", "SM": "largest"}


def svds(
    A: Any,
    k: int = 6,
    ncv: int | None = None,
    tol: float = 0,
    which: str = "LM",
    v0: Any = None,
    maxiter: int | None = None,
    return_singular_vectors: bool | str = True,
    solver: str = "arpack",
    rng: Any = None,
    options: dict[str, Any] | None = None,
    *,
    random_state: Any = None,
) -> Any:
    """`scipy.sparse.linalg.svds`: the k largest singular triplets, in ascending order.

    As there, the residuals are held to the square of `tol`, and 0 asks for machine precision. Every
    `solver` gives the same answer. `maxiter` allows that many rounds of `ncv` products, and running
    out gives a `ConvergenceWarning`. ``which="SM"`` and `options` are refused.

    Examples
    --------
    >>> from topsvd.compat import svds
    >>> svds([[3.0, 0, 0], [0, 4, 0], [0, 0, 1]], 2, return_singular_vectors=False)
    array([3., 4.])
    """
    A = aslinearoperator(A) if hasattr(A, "matvec") else as_given(A)
    matrix = open_real_or_complex(A)
    check.choice("solver", str(solver).lower(), ("arpack", "lobpcg", "propack"))
    if check.choice("which", str(which).upper(), ("LM", "SM")) == "SM":
        raise ValueError(
            "which='SM' is not offered: topsvd finds the largest values, so use SciPy's "
            "scipy.sparse.linalg.svds for the smallest"
        )
    if options:
        raise ValueError(f"options={options!r} is not offered; leave options out")
    if return_singular_vectors not in (True, False, "u", "vh"):
        raise ValueError("return_singular_vectors must be True, False, 'u' or 'vh'")
    if not 0 <= check.real("tol", tol, "a number of at least 0") < math.inf:
        raise ValueError(f"tol={tol} is out of range; use a finite number of at least 0")
    if rng is not None and random_state is not None:
        raise TypeError("give rng or random_state, not both")
    k = _whole("k", k, 1, min(matrix.shape))
    products = max(2 * k + 1, 20) if ncv is None else _whole("ncv", ncv, k + 1)
    request = Request(
        k=k,
        tol=min(float(tol), 0.5) ** 2,
        max_passes=None if maxiter is None else 4 + 2 * products * _whole("maxiter", maxiter, 1),
        start=None if v0 is None else _start(A, matrix, np.atleast_1d(v0)),
        compute_u=return_singular_vectors in (True, "u"),
        seed=check.seed_from(_generator(random_state if rng is None else rng)),
    )
    U, s, Vt = _triplets(matrix, request)
    if not return_singular_vectors:
        return s[::-1].copy()
    left = U[:, ::-1].copy() if request.compute_u else None
    return left, s[::-1].copy(), None if return_singular_vectors == "u" else Vt[::-1].copy()


def eigsh(
    A: Any,
    k: int = 6,
    M: Any = None,
    sigma: float | None = None,
    which: str = "LM",
    v0: Any = None,
    ncv: int | None = None,
    maxiter: int | None = None,
    tol: float = 0,
    return_eigenvectors: bool = True,
    Minv: Any = None,
    OPinv: Any = None,
    mode: str = "normal",
    rng: Any = None,
) -> Any:
    """`scipy.sparse.linalg.eigsh`: k eigenpairs of a real symmetric matrix, in SciPy's order.

    `tol` of 0 asks for machine precision. `maxiter` allows that many rounds of `ncv` products, and
    running out gives a `ConvergenceWarning`. ``which="SM"`` is solved as ``sigma=0``. `M`, `Minv`,
    `OPinv`, another `mode`, ``which="BE"``, and `sigma` with any `which` but "LM" are refused.

    Examples
    --------
    >>> from topsvd.compat import eigsh
    >>> eigsh([[3.0, 0, 0], [0, -4, 0], [0, 0, 1]], 2)[0]
    array([-4.,  3.])
    """
    lacking = {"M": M is not None, "Minv": Minv is not None, "OPinv": OPinv is not None}
    lacking |= {f"mode={mode!r}": mode != "normal", "which='BE'": which == "BE"}
    lacking |= {f"sigma with which={which!r}": sigma is not None and which != "LM"}
    for name in (name for name, given in lacking.items() if given):
        raise ValueError(f"{name} is not offered; leave it out, or use scipy.sparse.linalg.eigsh")
    k = _whole("k", k, 1)
    products = max(2 * k + 1, 20) if ncv is None else _whole("ncv", ncv, k + 1)
    values, vectors = eigh(
        aslinearoperator(A) if hasattr(A, "matvec") else A,
        k,
        which="largest" if sigma is not None else _ENDS[check.choice("which", which, _ENDS)],
        sigma=0 if which == "SM" else sigma,
        tol=min(max(check.real("tol", tol, "a number"), 0), 0.5),
        max_passes=None if maxiter is None else 30 + 2 * products * _whole("maxiter", maxiter, 1),
        start=v0,
        random_state=_generator(rng),
    )
    if return_eigenvectors:
        order = np.argsort(values, kind="stable")
        return values[order], vectors[:, order]
    # Without vectors or a shift, ARPACK gives the most wanted last.
    return values[::-1].copy() if sigma is None else np.sort(values)


def randomized_svd(
    M: Any,
    n_components: int,
    *,
    n_oversamples: int = 10,
    n_iter: int | str = "auto",
    power_iteration_normalizer: str = "auto",
    transpose: bool | str = "auto",
    flip_sign: bool = True,
    random_state: Any = None,
    svd_lapack_driver: str = "gesdd",
) -> tuple[Array, Array, Array]:
    """`sklearn.utils.extmath.randomized_svd`: the largest triplets, with their signs taken from U.

    ``n_iter="auto"`` runs until the answer is accurate, by the quickest method. An integer caps the
    power steps of the randomized method, with no warning. `power_iteration_normalizer`, `transpose`
    and `svd_lapack_driver` choose among ways to the same answer, so they are only checked.

    Examples
    --------
    >>> from topsvd.compat import randomized_svd
    >>> randomized_svd([[3.0, 0.0], [0.0, -4.0]], 1)[1]
    array([4.])
    """
    matrix = open_real_or_complex(as_given(M))
    check.choice("power_iteration_normalizer", power_iteration_normalizer, check.NORMALIZERS)
    check.choice("svd_lapack_driver", svd_lapack_driver, ("gesdd", "gesvd"))
    if transpose != "auto":
        check.flag("transpose", transpose)
    steps = check.power_steps("n_iter", n_iter)
    request = Request(
        k=min(check.integer("n_components", n_components, 1), *matrix.shape),
        method="auto" if steps is None else "randomized",
        power_steps=steps,
        oversamples=check.integer("n_oversamples", n_oversamples, 0),
        compute_u=True,
        seed=check.seed_from(random_state),
    )
    flips = check.flag("flip_sign", flip_sign)
    U, s, Vt = _triplets(matrix, request)
    if flips:
        phases = peak_phases(U.T)
        U /= phases
        Vt *= phases[:, None]
    return U, s, Vt


def _triplets(matrix: Matrix, request: Request) -> tuple[Any, Array, Array]:
    found = solve(matrix, request._replace(needs_error=False), False)
    warn_if_unconverged(found, request, stacklevel=3)
    return found.U, found.s.astype(found.Vt.real.dtype), found.Vt


def _generator(seed: Any) -> Any:
    """SciPy also takes a SeedSequence, a BitGenerator, a list of integers and `numpy.random`."""
    if seed is np.random:
        return np.random.mtrand._rand
    others = (np.random.SeedSequence, np.random.BitGenerator, list, tuple, np.ndarray)
    return np.random.default_rng(seed) if isinstance(seed, others) else seed


def _whole(name: str, value: Any, low: int, high: int | None = None) -> int:
    """SciPy takes 6.0 for 6."""
    whole = isinstance(value, numbers.Real) and float(value).is_integer()
    return check.integer(name, int(value) if whole else value, low, high)


def _start(A: Any, matrix: Matrix, v0: Array) -> Array | None:
    """SciPy's is a vector of the short side, or for PROPACK a left one."""
    rows, columns = matrix.shape
    if v0.dtype.kind not in "fc" or v0.shape not in ((rows,), (columns,)):
        raise ValueError(f"v0 must be a floating-point vector of shape ({min(rows, columns)},)")
    row = v0.conj() if len(v0) == columns else v0.conj() @ A
    return check.start_rows(row if matrix.dtype.kind == "c" else row.real, columns, matrix.dtype)
