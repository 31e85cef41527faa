"""A `scipy.sparse.linalg.LinearOperator`: a matrix known only by its products."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from topsvd._inputs.arrays import check_dtype, check_shape
from topsvd._inputs.base import Matrix
from topsvd._native import FLOAT32, Array, Projection, core, result_dtype
from topsvd._request import ArgumentTypeError


class MatrixFree(Matrix):
    def __init__(self, X: Any) -> None:
        self._operator = X
        self._dtype = result_dtype(check_dtype(np.dtype(X.dtype)))
        check_shape(X.shape)
        self.shape = (int(X.shape[0]), int(X.shape[1]))
        self.takes_blocks = _takes_blocks(X, False)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    def source(self, threads: int) -> object:
        return self

    def blocks(self, transposed: bool) -> Iterator[tuple[int, Any]]:
        raise TypeError("this needs X's rows, which a LinearOperator does not give; pass an array")

    def scores(self, model: Projection, threads: int) -> Array:
        in_float = model.dtype_for(self.dtype) == FLOAT32
        return core.apply_by_products(self, model, in_float, threads)

    def multiply(self, transposed: bool, vectors: Array) -> Array:
        """X, or its transpose, times each row."""
        product = operator_product(self._operator, transposed, vectors.astype(self.dtype))
        check_dtype(product.dtype)
        if product.dtype.kind == "f" and product.dtype.itemsize < self.dtype.itemsize:
            raise ValueError(
                f"the LinearOperator has dtype {self.dtype} but returned {product.dtype}, which "
                "cannot reach that accuracy; declare it as float32"
            )
        return product


class SymmetricMatrixFree(MatrixFree):
    def multiply(self, transposed: bool, vectors: Array) -> Array:
        return super().multiply(False, vectors)


def operator_product(operator: Any, adjoint: bool, vectors: Array) -> Array:
    """Takes and gives one vector in each row."""
    try:
        if _takes_blocks(operator, adjoint):
            multiply = operator.rmatmat if adjoint else operator.matmat
            product = np.asarray(multiply(np.ascontiguousarray(vectors.T))).T
        else:
            multiply = operator.rmatvec if adjoint else operator.matvec
            # Each image is copied at once, since the next product may reuse its memory.
            product = np.array([np.array(multiply(vector)) for vector in vectors])
    except NotImplementedError as error:
        raise ArgumentTypeError(
            "the LinearOperator needs both matvec and rmatvec, the product with its transpose; "
            "define them, or for a symmetric one use topsvd.eigh"
        ) from error
    expected = (len(vectors), operator.shape[adjoint])
    if product.shape != expected:
        raise ValueError(
            f"the LinearOperator returned shape {product.shape[::-1]}, not {expected[::-1]}; "
            "correct its products"
        )
    return product


def _takes_blocks(operator: Any, adjoint: bool) -> bool:
    """Without a block product, SciPy hands `matvec` columns, where many expect flat vectors."""
    kind = type(operator)
    if kind.__module__.startswith("scipy."):  # Other classes mean something else by `args`.
        if kind.__name__.endswith(("MatrixLinearOperator", "MatrixOperator")):
            return True
        parts = [part for part in getattr(operator, "args", ()) if isinstance(part, LinearOperator)]
        if parts:
            return all(_takes_blocks(part, side) for part in parts for side in (False, True))
    name = "rmatmat" if adjoint else "matmat"
    given = f"_CustomLinearOperator__{name}_impl"
    if hasattr(operator, given):
        return getattr(operator, given) is not None

    def overrides(method: str) -> bool:
        return getattr(kind, method) is not getattr(LinearOperator, method)

    if overrides(f"_{name}") or overrides(name):
        return True
    return adjoint and overrides("_adjoint") and _takes_blocks(operator.H, False)
