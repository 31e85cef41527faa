"""Each way to find principal components, and the measure of accuracy that all are held to."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import scipy.sparse.linalg as sla
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import ThreadpoolController


class Answer(NamedTuple):
    s: Any
    Vt: Any
    passes: int | None = None


def default_tol(X: Any) -> float:
    return 1e-4 if X.dtype == np.float32 else 1e-6


def as_floats(X: Any) -> Any:
    return X if X.dtype.kind == "f" else X.astype(np.float64)


def less_means(X: Any) -> sla.LinearOperator:
    """X - 1 mean^T, never formed. It counts its reads of X."""
    means = np.ravel(X.sum(axis=0, dtype="f8") / X.shape[0]).astype(X.dtype)

    def product(transposed: bool, block: Any) -> Any:
        operator.reads += 1
        block = block.reshape(len(block), -1)
        if transposed:
            return X.T @ block - means[:, None] * block.sum(axis=0)
        return X @ block - means @ block

    right, left = partial(product, False), partial(product, True)
    operator = sla.LinearOperator(
        X.shape, dtype=X.dtype, matvec=right, matmat=right, rmatvec=left, rmatmat=left
    )
    operator.reads = 1
    return operator


def true_residual(X: Any, answer: Answer) -> float:
    """The largest ||A^T u - s v|| / s, with u = A v / s, in float64."""
    A, s = less_means(X.astype("f8", copy=False)), answer.s.astype("f8")
    V = answer.Vt.astype("f8").T
    return float(np.linalg.norm(A.T @ (A @ V / s) / s - V, axis=0).max())


def pca(module: str, X: Any, k: int, **options: Any) -> Answer:
    model = importlib.import_module(module).PCA(k, random_state=0, **options).fit(X)
    return Answer(model.singular_values_, model.components_, getattr(model, "n_iter_", None))


def svds(solver: str, X: Any, k: int, tol: float | None = None) -> Answer:
    A = less_means(as_floats(X))
    root = np.sqrt(tol or default_tol(X))  # SciPy hands its solvers the square of `tol`.
    _, s, Vt = sla.svds(A, k, solver=solver, tol=root, random_state=0, return_singular_vectors="vh")
    return Answer(s, Vt, A.reads)


def block_davidson(X: Any, k: int) -> Answer:
    """PRIMME in blocks of 16, on the short side's Gram operator, stopped by our rule."""
    import primme

    A, tol = less_means(as_floats(X)), default_tol(X)
    wide = X.shape[0] < X.shape[1]
    # It links a second BLAS, whose threads would spin against NumPy's.
    pools = ThreadpoolController()
    second = [pool["filepath"] for pool in pools.info() if "site-packages" not in pool["filepath"]]
    with pools.select(filepath=second).limit(limits=None if sp.issparse(X) else 1, user_api="blas"):
        squares, vectors = primme.eigsh(
            A @ A.T if wide else A.T @ A,
            k,
            which="LA",
            maxBlockSize=16,
            ncv=k + 96,
            method="PRIMME_DEFAULT_MIN_MATVECS",
            convtest=lambda value, _, residual: residual <= tol * value,
            tol=tol / 100,
            raise_for_unconverged=False,
        )
    return Answer(squares**0.5, (A.T @ vectors / squares**0.5 if wide else vectors).T)


def sketch(X: Any, k: int, steps: int) -> Answer:
    _, s, Vt = randomized_svd(X - X.mean(axis=0), k, n_iter=steps, random_state=0)
    return Answer(s, Vt)


def dense_svd(X: Any, k: int) -> Answer:
    factors = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    return Answer(factors.S[:k], factors.Vh[:k])


def covariance(X: Any, k: int) -> Answer:
    """`eigh` of the smaller Gram matrix, in NumPy."""
    A = X - X.mean(axis=0)
    wide = len(A) < A.shape[1]
    spectrum = np.linalg.eigh(A @ A.T if wide else A.T @ A)
    s, leading = spectrum.eigenvalues[::-1][:k] ** 0.5, spectrum.eigenvectors[:, ::-1][:, :k]
    return Answer(s, (leading / s).T @ A if wide else leading.T)


ours = partial(pca, "topsvd")
Contender = Callable[[Any, int], Answer]
METHODS = ("krylov", "gram", "randomized", "power", "full")
BESIDE_NUMPY = ("power", "randomized", "auto")
PEERS: dict[str, Contender] = {
    "scikit-learn": partial(pca, "sklearn.decomposition"),
    "intelex": partial(pca, "sklearnex.decomposition"),
    "ARPACK": partial(svds, "arpack"),
    "PROPACK": partial(svds, "propack"),
    "block PRIMME": block_davidson,
    "NumPy Gram": covariance,
    "numpy.linalg.svd": dense_svd,
}
