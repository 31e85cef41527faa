"""Stand-ins for PyTorch's `svd_lowrank` and `pca_lowrank`."""

import sys
from typing import Any

import numpy as np

from topsvd import _request as check
from topsvd._dispatch import solve
from topsvd._inputs import as_given, open_real_or_complex
from topsvd._native import Request
from topsvd._optional import is_instance
from topsvd._solve import warn_if_unconverged
from topsvd._svd import svd


def svd_lowrank(A: Any, q: int | None = 6, niter: int | None = None, M: Any = None) -> Any:
    """`torch.svd_lowrank`: tensors (U, S, V) for the q largest triplets of A - M, with no gradient.

    Without `niter` it runs until the answer is accurate. An integer caps the power steps of the
    randomized method, with no warning. A batch of matrices is always solved accurately.
    """
    _require_tensor(A)
    q = min(check.integer("q", 6 if q is None else q, 0), *A.shape[-2:])
    if M is None:
        return _triplets(A, q, niter, False)
    M = M.detach().broadcast_to(A.shape)
    if A.ndim == 2 and (M.stride(0) == 0 or len(M) == 1):  # A sparse A then stays sparse.
        return _triplets(A, q, niter, (M[0] if M.is_complex() else M[0].double()).numpy())
    return _triplets(A.detach().to_dense() - M, q, niter, False)


def pca_lowrank(A: Any, q: int | None = None, center: bool = True, niter: int | None = None) -> Any:
    """`torch.pca_lowrank`: `svd_lowrank` of A less its column means, by default for q = 6."""
    _require_tensor(A)
    most = min(A.shape[-2:])
    q = min(6, most) if q is None else check.integer("q", q, 0, most)
    return _triplets(A, q, niter, check.flag("center", center))


def _require_tensor(A: Any) -> None:
    if not is_instance(A, "torch", "Tensor") or A.ndim < 2:
        raise check.ArgumentTypeError(
            "A must be a PyTorch tensor with at least two axes; use topsvd.svd for other matrices"
        )


def _triplets(A: Any, q: int, niter: int | None, center: Any) -> tuple[Any, ...]:
    torch, X = sys.modules["torch"], as_given(A)
    steps = check.power_steps("niter", niter)
    if A.ndim > 2:
        U, s, Vt = svd(X, max(q, 1), center=center)
    else:
        matrix = open_real_or_complex(X)
        request = Request(
            k=max(q, 1),
            method="auto" if steps is None else "randomized",
            power_steps=steps,
            oversamples=None if steps is None else 0,  # PyTorch's q includes them.
            compute_u=True,
            needs_error=False,
            **check.standardization(matrix, center, False, None, None),
        )
        found = solve(matrix, request, False)
        warn_if_unconverged(found, request, stacklevel=3)
        U, s, Vt = found.U, found.s.astype(found.Vt.real.dtype), found.Vt
    parts = (U[..., :q], s[..., :q], np.swapaxes(Vt, -1, -2)[..., :q].conj())
    tensors = tuple(torch.from_numpy(np.ascontiguousarray(part)) for part in parts)
    return tensors if A.is_floating_point() or A.is_complex() else tuple(t.float() for t in tensors)
