"""Anderson's acceleration of a fixed-point iteration x -> g(x) (Walker and Ni, 2011)."""

import math

import numpy as np

from topsvd._native import Array


class Anderson:
    def __init__(self, depth: int) -> None:
        self._depth = depth
        self._last: tuple[Array, Array] | None = None
        """The point x before, and its move g(x) - x."""
        self._sensitivity = 1.0
        self._amplification = 1.0
        self._forget()

    def _forget(self) -> None:
        self._steps: list[Array] = []
        """The differences between successive points."""
        self._changes: list[Array] = []
        """The same for their moves. Each pair is scaled so that its change has length 1."""
        self._shortest_move = math.inf

    def advance(self, point: Array, image: Array, effect: float) -> tuple[Array, float]:
        """The next point, and an estimate of how far `point` is from the fixed point.

        The caller cares about some function of the point, which has moved by `effect` since the
        call before. The estimate is of that function's distance. Near the fixed point, the point's
        own distance is (I - J)^-1 times its move, where J is the Jacobian of g. The remembered
        steps show the norm of that inverse, and the effects show how much the function magnifies a
        step.
        """
        move = image - point
        length = float(np.linalg.norm(move))
        if self._steps and self._last is not None and length > 2 * self._shortest_move:
            self._forget()  # The blend was worse than a plain step would have been.
            return self._last[0] + self._last[1], math.inf
        last, self._last = self._last, (point, move)
        self._shortest_move = min(self._shortest_move, length)
        if last is None or (size := np.linalg.norm(move - last[1])) == 0:
            return image, math.inf if length > 0 else 0.0
        step = point - last[0]
        magnified = effect / (float(np.linalg.norm(step)) or math.inf)
        self._sensitivity = max(magnified, self._sensitivity / 2, 1)
        self._steps = [*self._steps, step / size][-self._depth :]
        self._changes = [*self._changes, (move - last[1]) / size][-self._depth :]

        values, vectors = np.linalg.eigh(_products(self._changes))
        independent = values > 1e-10 * values[-1]
        basis = vectors[:, independent] / np.sqrt(values[independent])
        weights = basis @ (basis.T @ [np.vdot(change, move) for change in self._changes])
        blend = image.copy()
        for weight, step, change in zip(weights, self._steps, self._changes, strict=True):
            blend -= weight * (step + change)
        largest = np.linalg.eigvalsh(basis.T @ _products(self._steps) @ basis)[-1]
        self._amplification = max(math.sqrt(abs(largest)), self._amplification / 2, 1)
        return blend, self._sensitivity * self._amplification * length


def _products(vectors: list[Array]) -> Array:
    flat = np.reshape(vectors, (len(vectors), -1))
    return flat @ flat.T
