"""The stand-ins for PyTorch's low-rank functions. These need the `backends` extra."""

import pytest

from topsvd.compat import pca_lowrank, svd_lowrank

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("shape", [(90, 40), (40, 90), (2, 30, 20)])
@pytest.mark.parametrize("less", ["nothing", "a row", "a matrix", "the means"])
def test_they_give_the_best_low_rank_copy(shape, dtype, less):
    torch.manual_seed(0)
    A = torch.randn(shape, dtype=getattr(torch, dtype), requires_grad=True)
    M = {"nothing": None, "a row": A[..., :1, :], "a matrix": A.flip(-1) / 2}.get(
        less, A.mean(-2, True)
    )
    U, S, V = pca_lowrank(A, 4) if less == "the means" else svd_lowrank(A, 4, M=M)
    u, s, vh = torch.linalg.svd(A if M is None else A - M)
    best = u[..., :4] * s[..., None, :4] @ vh[..., :4, :]
    assert not U.requires_grad
    torch.testing.assert_close(U * S[..., None, :] @ V.mH, best.detach(), atol=1e-4, rtol=0)


def test_an_array_is_refused():
    with pytest.raises(ValueError, match="must be a PyTorch tensor"):
        svd_lowrank(torch.eye(3).numpy())
