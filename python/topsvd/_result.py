"""What `topsvd.svd` returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from topsvd._native import Array


@dataclass(frozen=True, eq=False, repr=False)
class SVDResult:
    """The leading singular triplets of A, which is X after centring and scaling.

    It unpacks as ``U, s, Vt``. For a stack, every attribute gains the leading axes.

    Attributes
    ----------
    U : (n, k) array
        The left vectors, in columns. It is None without `compute_u`.
    s : (k,) array
        The singular values, the largest first.
    Vt : (k, p) array
        The right vectors, in rows.
    residuals : (k,) array
        Bounds on ``max(||A v - s u||, ||A.T u - s v||)``. A true singular value lies that near.
    converged : bool
        Whether every residual is at most ``tol * s[i] + 100 * eps * s[0]``.
    passes : int
        Reads of X.
    method : str
        The method that gave the answer.
    mean, scale : (p,) float64 arrays, or None
        What was subtracted from the columns, and what they were then divided by.
    frobenius_error : float, or None for a LinearOperator
        ``||A - U diag(s) Vt||_F``.
    """

    U: Any
    s: Array
    Vt: Array
    residuals: Array
    converged: Any
    passes: Any
    method: Any
    mean: Array | None
    scale: Array | None
    frobenius_error: Any

    def __iter__(self) -> Iterator[Any]:
        return iter((self.U, self.s, self.Vt))

    def __getitem__(self, index: int | slice) -> Any:
        return (self.U, self.s, self.Vt)[index]

    def __repr__(self) -> str:
        if self.s.ndim > 1:
            return (
                f"SVDResult(k={self.s.shape[-1]}, stack={self.s.shape[:-1]}, "
                f"converged={self.converged.sum()} of {self.converged.size})"
            )
        return (
            f"SVDResult(k={len(self.s)}, method={self.method!r}, converged={self.converged}, "
            f"passes={self.passes}, s={np.array2string(self.s, precision=4, threshold=6)})"
        )

    def reconstruct(self) -> Any:
        """The best rank-k approximation, in X's own units."""
        if self.U is None:
            raise ValueError("reconstruct() needs U; call svd with compute_u=True")
        patterns = self.Vt
        if self.scale is not None:  # A column of infinite scale stays at its centre.
            patterns = patterns * np.where(np.isinf(self.scale), 0, self.scale)[..., None, :]
        approximation = (self.U * self.s[..., None, :]) @ patterns.astype(self.Vt.dtype)
        if self.mean is not None:
            approximation += self.mean[..., None, :].astype(self.Vt.dtype)
        return approximation
