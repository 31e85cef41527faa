"""`topsvd.IncrementalPCA`."""

import math
import threading
from typing import Any, Self

import numpy as np

from topsvd import _request as check
from topsvd._centred import CentredProjector, centred_state
from topsvd._engine import decompose
from topsvd._inputs import open_matrix
from topsvd._matrix import InMemory, Matrix
from topsvd._model import lengths
from topsvd._progress import reporter
from topsvd._stream import MOST_EXACT_FEATURES, Stream
from topsvd._sweeps import Array

_SKETCH_COMPONENTS = 128  # When n_components is None.


class IncrementalPCA(CentredProjector):
    """PCA of rows that arrive in batches.

    A drop-in for scikit-learn's `IncrementalPCA` that gives the answer of `PCA` on all the rows,
    whatever the order and sizes of the batches. Above 4,096 features it keeps a bounded sketch
    instead, and `converged_` is False.

    Parameters
    ----------
    n_components : int or None
        None is all; for a sketch, at most 128.
    whiten, n_threads, progress
        As in `topsvd.PCA`.
    batch_size, copy
        Accepted, without effect: the answer does not depend on batches, and X is never modified.

    Attributes
    ----------
    var_, n_samples_seen_, batch_size_
        As in scikit-learn. The rest are as in `topsvd.PCA`; after `partial_fit` they are
        computed when one is first read.

    Examples
    --------
    >>> from topsvd import IncrementalPCA
    >>> model = IncrementalPCA(1)
    >>> for row in [[0.0, 0.0], [3.0, 4.0], [6.0, 8.0]]:
    ...     model = model.partial_fit([row])
    >>> model.components_
    array([[0.6, 0.8]])
    """

    __module__ = "topsvd"
    _stream: Stream

    def __init__(
        self,
        n_components: int | None = None,
        *,
        whiten: bool = False,
        copy: bool = True,
        batch_size: int | None = None,
        n_threads: int | None = None,
        progress: Any = False,
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.copy = copy
        self.batch_size = batch_size
        self.n_threads = n_threads
        self.progress = progress

    @property
    def n_samples_seen_(self) -> int:
        return self._stream.samples

    @property
    def var_(self) -> Array:
        return self._stream.spreads**2 / self._stream.samples

    def fit(self, X: Any, y: object = None) -> Self:
        """Forget any earlier rows, read X once, and solve."""
        matrix = open_matrix(X)
        if (self._checked_count(matrix) or 0) > matrix.shape[0]:
            raise ValueError(
                f"n_components={self.n_components} must be at most n_samples={matrix.shape[0]}"
            )
        self._absorb(X, matrix, reset=True)
        self.batch_size_ = self.batch_size or 5 * matrix.shape[1]
        self._solve()
        return self

    def partial_fit(self, X: Any, y: object = None, check_input: bool = True) -> Self:
        """Add a batch of any size. It is always checked, and if refused it changes nothing."""
        self._absorb(X, open_matrix(X), reset=not self.__sklearn_is_fitted__())
        return self

    def _checked_count(self, matrix: Matrix) -> int | None:
        check.flag("copy", self.copy)
        check.flag("whiten", self.whiten)
        if self.batch_size is not None:
            check.integer("batch_size", self.batch_size, 1)
        if self.n_components is None:
            return None
        count = check.integer("n_components", self.n_components, 1)
        if count > matrix.shape[1]:
            raise ValueError(f"n_components={count} must be at most n_features={matrix.shape[1]}")
        return count

    def _absorb(self, X: Any, matrix: Matrix, *, reset: bool) -> None:
        if not reset:
            self._check_columns(X, matrix, reset=False)
        count, threads = self._checked_count(matrix), check.thread_count(self.n_threads)
        rows, columns = matrix.shape
        stream = Stream.empty(columns, count or _SKETCH_COMPONENTS) if reset else self._stream
        if 0 < stream.sketch_rows < (count or 0):
            raise ValueError(f"n_components={count} exceeds the sketch; call fit to start again")
        with reporter(self.progress if reset else False) as report:
            for first, block in matrix.row_blocks():
                stream = stream.with_block(block, first, matrix.names, threads)
            if report is not None:
                report(1, rows * columns * matrix.dtype.itemsize, math.inf)
        if reset:
            self._check_columns(X, matrix, reset=True)
        most = columns if columns <= MOST_EXACT_FEATURES else _SKETCH_COMPONENTS
        with self._solving():
            self._stream, self._count = stream, count or min(stream.samples, most)
            for name in self._FITTED:
                self.__dict__.pop(name, None)

    def _solving(self) -> Any:
        return self.__dict__.setdefault("_lock", threading.RLock())

    def _solve(self) -> None:
        stream, k = self._stream, self._count
        rows = stream.rows()
        rows = np.pad(rows, [(0, max(0, k - len(rows))), (0, 0)])
        request = check.Request(k=k, tol=1e-10, threads=check.thread_count(self.n_threads))
        found = decompose(InMemory(rows), request)
        if stream.sketch_rows > 0:
            norm = float(lengths(stream.spreads[None])[0])
            kept = float(lengths(found.s[None])[0])
            lost = stream.lost * (stream.lost / np.maximum(found.s, stream.lost or 1))
            found = found._replace(
                norm=norm,
                frobenius_error=math.sqrt(max(norm - kept, 0)) * math.sqrt(norm + kept),
                residuals=found.residuals + lost,
                converged=False,
            )
        Vt = found.Vt.astype("f4" if stream.single else "f8")
        # Rounding can tie a row's largest entry with an earlier, negative one.
        Vt *= np.sign(np.take_along_axis(Vt, np.abs(Vt).argmax(axis=1, keepdims=True), axis=1))
        mean = stream.origin + stream.offset
        state = centred_state(
            found._replace(Vt=Vt, passes=1),
            k,
            samples=stream.samples,
            rank=min(stream.samples, len(mean)),
            mean=mean,
            scale=None,
            magnitudes=np.hypot(mean, stream.spreads / math.sqrt(stream.samples)),
        )
        self.__dict__.update(state)

    def __getattr__(self, name: str) -> Any:
        if name not in self._FITTED or "_stream" not in self.__dict__:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        with self._solving():
            if name not in self.__dict__:
                self._solve()
            return self.__dict__[name]

    def __sklearn_is_fitted__(self) -> bool:
        return "_stream" in self.__dict__

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state.pop("_lock", None)
        if "_stream" in state:
            state["_stream"] = state["_stream"].to_fields()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_stream" in state:
            self._stream = Stream.from_fields(state["_stream"])
            self._solving()
