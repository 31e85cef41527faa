"""`topsvd.IncrementalPCA`."""

import math
import threading
from collections.abc import Iterator
from dataclasses import fields
from typing import Any, Self

import numpy as np

from topsvd import _request as check
from topsvd._estimators.centred import CentredProjector
from topsvd._estimators.columns import (
    check_columns,
    feature_names_of,
    in_fitted_order,
    remember_columns,
)
from topsvd._estimators.state import CentredFitted, centred_fitted
from topsvd._estimators.stream import MOST_EXACT_FEATURES, Stream
from topsvd._inputs import open_matrix
from topsvd._inputs.base import Matrix
from topsvd._progress import reporter

_SKETCH_COMPONENTS = 128  # When n_components is None.
_SOLVED = (*(field.name for field in fields(CentredFitted)), "mean_")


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

    Notes
    -----
    It has the attributes of `topsvd.PCA`, and scikit-learn's `var_`, `n_samples_seen_` and
    `batch_size_`. After `partial_fit`, they are computed when one is first read.

    Examples
    --------
    >>> from topsvd import IncrementalPCA
    >>> model = IncrementalPCA(1)
    >>> for row in [[0.0, 0.0], [3.0, 4.0], [6.0, 8.0]]:
    ...     model = model.partial_fit([row])
    >>> model.components_
    array([[0.6, 0.8]])
    """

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

    def fit(self, X: Any, y: object = None) -> Self:
        """Forget any earlier rows, read X once, and solve. X may be an iterator of batches."""
        # A batch that is refused must leave this model as it was.
        twin = type(self).__new__(type(self))
        twin.__dict__.update(self.__dict__)
        twin.__dict__.pop("_stream", None)
        if isinstance(X, Iterator):
            twin._absorb_batches(X)
        else:
            twin._absorb(open_matrix(X), reset=True, progress=self.progress)
        if (self.n_components or 0) > twin.n_samples_seen_:
            raise ValueError(
                f"n_components={self.n_components} must be at most n_samples={twin.n_samples_seen_}"
            )
        twin.batch_size_ = self.batch_size or 5 * twin.n_features_in_
        twin._solve()
        self.__dict__ = twin.__dict__
        return self

    def fit_transform(self, X: Any, y: object = None) -> Any:
        """`fit`, and then the scores of the same rows."""
        if isinstance(X, Iterator):
            raise ValueError(
                "an iterator can be read only once; call fit, and then transform each batch"
            )
        return self.fit(X).transform(X)

    def _absorb_batches(self, batches: Iterator[Any]) -> None:
        with reporter(self.progress) as report:
            bytes_read = 0
            for number, batch in enumerate(batches):
                if getattr(batch, "shape", (1,))[:1] == (0,):
                    continue
                try:
                    matrix = open_matrix(batch)
                    self._absorb(matrix, reset="_stream" not in self.__dict__)
                except ValueError as error:
                    error.args = (f"in batch {number}: {error}",)
                    raise
                bytes_read += math.prod(matrix.shape) * matrix.dtype.itemsize
                if report is not None:
                    report(1, bytes_read, math.inf)
        if "_stream" not in self.__dict__:
            raise ValueError("the iterator gave no rows; it may have been read already")

    def partial_fit(self, X: Any, y: object = None, check_input: bool = True) -> Self:
        """Add a batch of any size. It is always checked, and if refused it changes nothing."""
        is_first = "_stream" not in self.__dict__
        matrix = open_matrix(X if is_first else in_fitted_order(self, X))
        self._absorb(matrix, reset=is_first, progress=is_first and self.progress)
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

    def _absorb(self, matrix: Matrix, *, reset: bool, progress: Any = False) -> None:
        names = feature_names_of(matrix)
        if not reset:
            check_columns(self, matrix)
        count, threads = self._checked_count(matrix), check.thread_count(self.n_threads)
        rows, columns = matrix.shape
        stream = Stream.empty(columns, count or _SKETCH_COMPONENTS) if reset else self._stream
        if 0 < stream.sketch_rows < (count or 0):
            raise ValueError(f"n_components={count} exceeds the sketch; call fit to start again")
        with reporter(progress) as report:
            try:
                for first, block in matrix.blocks(False):
                    stream = stream.with_block(block, first, threads)
            except ValueError as error:
                matrix.explain(error)
                raise
            if report is not None:
                report(1, rows * columns * matrix.dtype.itemsize, math.inf)
        if reset:
            self.__dict__.pop("_last_components", None)
            remember_columns(self, matrix, names)
        most = columns if columns <= MOST_EXACT_FEATURES else _SKETCH_COMPONENTS
        with self._solving():
            self._follow(stream)
            self._count = count or min(stream.samples, most)
            for name in _SOLVED:
                self.__dict__.pop(name, None)

    def _follow(self, stream: Stream) -> None:
        self._stream, self.n_samples_seen_ = stream, stream.samples
        with np.errstate(over="ignore"):
            self.var_ = stream.spreads**2 / stream.samples

    def _solving(self) -> Any:
        return self.__dict__.setdefault("_lock", threading.RLock())

    def _solve(self) -> None:
        threads = check.thread_count(self.n_threads)
        # Digits beyond PCA's own tolerance are free where the rows have cost more than the solve.
        few_new_rows = len(self._stream.factor) > 4 * self._stream.pending_rows > 0
        stream = self._stream = self._stream.ready_to_solve(threads)
        mean = stream.origin + stream.offset
        tol, start = (
            (None, self.__dict__.get("_last_components")) if few_new_rows else (1e-10, None)
        )
        state = centred_fitted(
            stream.decomposition(self._count, tol, start, threads),
            self._count,
            samples=stream.samples,
            rank=min(stream.samples, len(mean)),
            mean=mean,
            scale=None,
            magnitudes=np.hypot(mean, stream.spreads / math.sqrt(stream.samples)),
        )
        if few_new_rows:
            self._last_components = state.components_.copy()
        edited = {name: self.__dict__[name] for name in _SOLVED if name in self.__dict__}
        self._adopt(state)
        self.__dict__.update(edited)

    def __getattr__(self, name: str) -> Any:
        if name not in _SOLVED or "_stream" not in self.__dict__:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        with self._solving():
            if name not in self.__dict__:
                self._solve()
            return self.__dict__[name]

    def __sklearn_is_fitted__(self) -> bool:
        return "_stream" in self.__dict__ or super().__sklearn_is_fitted__()

    def _stream_fields(self) -> dict[str, Any]:
        return self._stream.to_fields(check.thread_count(self.n_threads))

    def _saved_fields(self) -> dict[str, Any]:
        saved, own = super()._saved_fields(), self.__dict__
        if "_stream" in own:
            saved |= {f"_stream.{name}": value for name, value in self._stream_fields().items()}
        return saved | {name: own[name] for name in ("_count", "batch_size_") if name in own}

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state.pop("_lock", None)
        state.pop("_last_components", None)
        if "_stream" in state:
            state["_stream"] = self._stream_fields()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_stream" in state:
            self._follow(Stream.from_fields(state["_stream"]))
            self._solving()
