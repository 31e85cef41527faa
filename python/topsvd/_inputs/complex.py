"""A complex matrix Z, which the core sees in its real form: see cpp/src/sources/complex.hpp."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from topsvd._inputs.arrays import check_shape, compressed
from topsvd._inputs.base import Matrix
from topsvd._native import Array, native


class Complex(Matrix):
    def __init__(self, Z: Any) -> None:
        check_shape(Z.shape)
        self.shape = (int(Z.shape[0]), int(Z.shape[1]))
        self._dtype = np.dtype("c8" if Z.dtype.itemsize == 8 else "c16")
        self.given = Z

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    def source(self, threads: int) -> object:
        Z = self.given if self.given.dtype.itemsize <= 16 else self.given.astype(self.dtype)
        if np.ma.isMaskedArray(Z):
            raise ValueError("a complex X cannot have masked or missing entries; fill them first")
        if not sp.issparse(Z):
            return [Z.real, Z.imag]
        whole = native(compressed(Z))
        return [whole._replace(values=part) for part in (whole.values.real, whole.values.imag)]

    def dense(self) -> Array:
        Z = self.given.toarray() if sp.issparse(self.given) else self.given
        return np.asarray(Z, self.dtype)

    def blocks(self, transposed: bool) -> Iterator[tuple[int, Any]]:
        raise TypeError("only svd takes complex data")


class RealFormOperator(Complex):
    """Of (Z - centre) / scale, for a LinearOperator Z. None stands for the column means."""

    takes_blocks = True  # The real form has each value twice, so a narrow block would start again.

    def __init__(self, Z: Any, centre: Array | None, scale: Array) -> None:
        super().__init__(Z)
        self._projects = centre is None  # A projection needs no accurate mean.
        if centre is None:
            centre = self._product(True, np.ones((1, Z.shape[0])))[0].conj() / Z.shape[0]
        self.centre, self.scale = centre, scale
        self.shape = (2 * Z.shape[0], 2 * Z.shape[1])

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.finfo(self._dtype).dtype

    def source(self, threads: int) -> object:
        return self

    def multiply(self, transposed: bool, vectors: Array) -> Array:
        given = vectors.view("c16")
        if transposed:
            given = given - self._projects * given.mean(axis=1, keepdims=True)
            images = self._product(True, given) - given.sum(axis=1)[:, None] * self.centre.conj()
            images *= 1 / self.scale
        else:
            given = given * (1 / self.scale)
            images = self._product(False, given) - (given @ self.centre)[:, None]
            images -= self._projects * images.mean(axis=1, keepdims=True)
        return images.view("f8")

    def _product(self, adjoint: bool, vectors: Array) -> Array:
        from topsvd._inputs.linear_operator import operator_product

        images = operator_product(self.given, adjoint, vectors.astype(self._dtype))
        return np.ascontiguousarray(images, "c16")
