"""A `scipy.sparse.linalg.LinearOperator`: a matrix known only by its products."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from topsvd._arrays import check_dtype, check_shape, result_dtype
from topsvd._matrix import Matrix
from topsvd._model import Model
from topsvd._sweeps import EMPTY, Array, Frame, Moments, Traits


class MatrixFree(Matrix):
    def __init__(self, X: Any) -> None:
        self._operator = X
        self.dtype = result_dtype(check_dtype(np.dtype(X.dtype)))
        check_shape(X.shape)
        self.shape = (int(X.shape[0]), int(X.shape[1]))

    def source(self, threads: int) -> object:
        return _ProductSource(self, self.shape[0] < self.shape[1])

    def row_blocks(self) -> Iterator[tuple[int, Any]]:
        raise TypeError("this needs X's rows, which a LinearOperator does not give; pass an array")

    def scores(self, model: Model, threads: int) -> Array:
        directions = model.directions()
        scores = self.times(directions.T) if len(directions) else np.empty((self.shape[0], 0))
        if model.mean is not None:
            scores -= directions @ model.mean
        return scores.astype(model.dtype_for(self.dtype), copy=False)

    def times(self, columns: Array) -> Array:
        return self._product(self._operator.matmat, columns, self.shape[0])

    def transpose_times(self, columns: Array) -> Array:
        return self._product(self._operator.rmatmat, columns, self.shape[1])

    def _product(self, multiply: Callable[[Array], Any], columns: Array, length: int) -> Array:
        product = np.asarray(multiply(np.array(columns, self.dtype, order="C")))
        check_dtype(product.dtype)
        if product.shape != (length, columns.shape[1]):
            raise ValueError(
                f"the LinearOperator returned shape {product.shape}, not "
                f"{(length, columns.shape[1])}; correct its products"
            )
        if product.dtype.kind == "f" and product.dtype.itemsize < self.dtype.itemsize:
            raise ValueError(
                f"the LinearOperator has dtype {self.dtype} but returned {product.dtype}, which "
                "cannot reach that accuracy; declare it as float32"
            )
        if not np.isfinite(product).all():
            raise ValueError("the LinearOperator returned a NaN or an infinity; correct its data")
        return product.astype(np.float64)


def _adjoint_error(vectors: Array, products: Array, images: Array) -> float:
    """How far ``v @ B.T y`` is from ``(B v) @ y`` for unit v and y, in a few of a block's vectors.

    An operator's long sums can round far worse than its dtype suggests. This shows it at no pass.
    """
    vectors, products, images = vectors[:8], products[:, :8], images[:, :8]
    inner = products.T @ products
    sizes = np.outer(np.linalg.norm(vectors, axis=1), np.sqrt(inner.diagonal()))
    errors = (vectors @ images - inner) / np.where(sizes > 0, sizes, np.inf)
    return float(np.linalg.norm(errors, axis=0).max())


class _ProductSource:
    """The Python side of cpp/bindings/python_source.cpp.

    Centring is a projection of the long vectors, so it needs no accurate mean.
    """

    def __init__(self, matrix: MatrixFree, transposed: bool) -> None:
        self._matrix = matrix
        self.observed_error = 0.0
        guessed_entries = 16 * sum(matrix.shape)
        self.traits = Traits(
            *matrix.shape, matrix.dtype, transposed, guessed_entries, 0, matrix_free=True
        )

    def flipped(self) -> "_ProductSource":
        return _ProductSource(self._matrix, not self.traits.transposed)

    def typical_row(self) -> Array:
        return EMPTY

    def first_non_finite(self) -> None:
        return None

    def moments(self, frame: Frame) -> Moments:
        """The sums, and from a random probe the columns' rough sizes."""
        roots = self._roots(frame)
        probe = np.random.default_rng(0).uniform(-1, 1, roots.shape)
        sums, sizes = self._matrix.transpose_times(np.hstack([roots**2, roots * probe])).T
        return sums, np.zeros_like(sums), np.abs(sizes), EMPTY

    def forward(self, frame: Frame, vectors: Array) -> Array:
        return (self._adjoint if self.traits.transposed else self._direct)(frame, vectors.T)

    def normal(self, frame: Frame, vectors: Array) -> Array:
        back = self._direct if self.traits.transposed else self._adjoint
        products = self.forward(frame, vectors)
        images = back(frame, products)
        self.observed_error = max(self.observed_error, _adjoint_error(vectors, products, images))
        return images.T

    def _roots(self, frame: Frame) -> Array:
        roots = frame.root_weights
        return (roots if len(roots) else np.ones(self.traits.rows))[:, None]

    def _centred(self, frame: Frame, columns: Array) -> Array:
        if len(frame.offset) == 0:
            return columns
        roots = self._roots(frame)
        for _ in range(2):
            # NumPy sums pairwise only along memory. A running sum would round these entries, which
            # share their last bits, all one way, and X's mean multiplies whatever is left.
            sums = np.multiply(roots, columns, order="F").sum(axis=0)
            columns = columns - roots * (sums / (roots**2).sum())
        return columns

    def _direct(self, frame: Frame, columns: Array) -> Array:
        product = self._matrix.times(columns) * frame.factor[0]  # The same for every column.
        return self._centred(frame, self._roots(frame) * product)

    def _adjoint(self, frame: Frame, columns: Array) -> Array:
        weighted = self._roots(frame) * self._centred(frame, columns)
        return self._matrix.transpose_times(weighted) * frame.factor[0]
