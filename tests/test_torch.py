"""PyTorch's tensors. These need the `backends` extra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import topsvd
from contract import assert_contract

torch = pytest.importorskip("torch")


@pytest.mark.filterwarnings("ignore:Sparse:UserWarning")
@pytest.mark.parametrize("layout", ["strided", "sparse_coo", "sparse_csr", "sparse_csc"])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_parameter(table, dtype, layout):
    tensor = torch.tensor(table).to(getattr(torch, dtype)).T
    exact = tensor.float().numpy()
    if layout != "strided":
        tensor = tensor.to_sparse(layout=getattr(torch, layout))
    assert_contract(exact, topsvd.svd(tensor.requires_grad_(), 3, center=True), center=True)


def test_stacks_and_complex_tensors(rng):
    for X in (rng.normal(size=(4, 9, 6)), rng.normal(size=(9, 12)).view("c16")):
        assert_allclose(topsvd.svd(torch.tensor(X).conj(), 2).s, np.linalg.svd(X).S[..., :2])


def test_another_device_is_refused():
    with pytest.raises(ValueError, match=r"meta device.*X.cpu\(\)"):
        topsvd.svd(torch.ones(3, 3, device="meta"), 1)
