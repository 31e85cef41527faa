"""What all three estimators share: projecting, reconstructing, describing and saving.

The public attributes are the truth, since users edit them. A private one only adds digits to those
entries that are still as the fit left them.
"""

import os
from dataclasses import fields
from functools import partial
from typing import IO, Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from topsvd import _rows
from topsvd._estimators import export, model_file
from topsvd._estimators.columns import check_columns, in_fitted_order
from topsvd._estimators.state import Fitted, precise
from topsvd._inputs import open_matrix
from topsvd._inputs.base import InMemory, Matrix, RowFunction
from topsvd._native import FLOAT32, FLOAT64, Array, Projection, result_dtype
from topsvd._optional import is_instance
from topsvd._request import integer, thread_count
from topsvd._summary import Summary, summarize


class Projector(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    _STATE: ClassVar[type[Fitted]] = Fitted

    def _adopt(self, state: Fitted) -> None:
        self.__dict__.update(vars(state))

    def _lay_out_for(self, matrix: Matrix) -> None:
        """A sparse row needs a few columns of `components_`, so each of those is kept in one
        piece."""
        if matrix.sparse:
            self.components_: Array = np.asfortranarray(self.components_)

    def _model(self, dtype: np.dtype[Any] = FLOAT64) -> Projection:
        """For rows of this dtype."""
        return Projection(floats(self.components_))

    def _score_deviations(self) -> Array:
        """One for each component."""
        variances = floats(self.explained_variance_)
        if variances.shape != (len(self.components_),):
            raise ValueError(
                f"explained_variance_ has shape {variances.shape}, but there are "
                f"{len(self.components_)} components_; cut or reorder both alike"
            )
        if not (variances >= 0).all():
            raise ValueError("explained_variance_ has a negative entry or a NaN; correct it")
        exact = getattr(self, "_deviations", np.empty(0))
        if self._rounded_variances(exact, variances).tobytes() == variances.tobytes():
            return exact
        roots = np.sqrt(variances.astype(np.float64))
        return precise(variances, self._rounded_variances(exact, variances), exact, roots)

    @staticmethod
    def _rounded_variances(deviations: Array, like: Array) -> Array:
        with np.errstate(over="ignore"):
            return (deviations**2).astype(like.dtype)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    @property
    def loadings_(self) -> Array:
        """The components, each scaled by the standard deviation of its scores."""
        components = floats(self.components_)
        return (components * self._score_deviations()[:, None]).astype(components.dtype)

    def transform(self, X: Any) -> Any:
        """The scores of X's rows. For a Dask array they are a lazy Dask array."""
        own, threads = self.__dict__, thread_count(self.n_threads)
        plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype.char in "fd" and len(X) > 0
        if plain and X.shape[1] == own.get("n_features_in_") and "feature_names_in_" not in own:
            # The short way, for callers with one row at a time.
            return _rows.scores(self._model(X.dtype), X, 0, threads)
        matrix = self._open_fitted(X)
        return matrix.scores(self._model(matrix.dtype), threads)

    def inverse_transform(self, X: Any) -> Any:
        """The rows, in the original units, that have the scores X."""
        self._require_fitted()
        model = self._model()
        scores = _scores_from(X, len(model.components))
        if scores.shape[-1] != len(model.components):
            raise ValueError(
                f"X has {scores.shape[-1]} columns, but the model has {len(model.components)} "
                "components; pass scores from transform"
            )
        dtype = model.dtype_for(scores.dtype)
        if model.gains is not None:
            scores = scores * self._score_deviations().astype(dtype)
        rows = scores.astype(dtype, copy=False) @ model.components
        if model.scale is not None:
            rows *= model.units.astype(dtype)
        if model.centre is not None:
            rows += model.centre.astype(dtype)
        return rows

    def reconstruction_error(self, X: Any) -> Any:
        """For each row, the Euclidean distance to its reconstruction, in X's units."""
        return self._for_each_row(X, _rows.distances)

    def to_affine(self) -> tuple[Array, Array]:
        """`(weight, bias)`, for which ``X @ weight.T + bias`` is `transform(X)` on complete rows.

        The centre, the scale and any whitening are folded in. It is the layout of
        `torch.nn.Linear`. Both are new arrays, in the dtype of `components_`.
        """
        check_is_fitted(self)
        return export.affine(self._model())

    def to_sklearn(self) -> Any:
        """A fitted estimator or pipeline of scikit-learn's own classes, which transforms alike.

        It pickles without topsvd, and converters such as skl2onnx take it. A model with
        ``missing="fit"`` is refused.
        """
        check_is_fitted(self)
        return export.as_scikit_learns(self, self._model())

    def summary(self, n_features: int = 3) -> Summary:
        """A table of each component's variance, its share and its strongest features.

        It is a `str` that shows as a table in notebooks. Its `to_frame()` gives a pandas frame.
        """
        check_is_fitted(self)
        return summarize(self, integer("n_features", n_features, 0))

    def save(self, path: str | os.PathLike[str] | IO[bytes]) -> None:
        """Write the fitted model for `topsvd.load`: to a path, atomically, or to a binary file."""
        check_is_fitted(self)
        kind = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("topsvd."))
        defaults = kind().get_params()
        parameters = {name: (getattr(self, name), default) for name, default in defaults.items()}
        names = getattr(self, "feature_names_in_", None)
        model_file.write(path, kind.__name__, parameters, names, self._saved_fields())

    def _saved_fields(self) -> dict[str, Any]:
        names = [field.name for field in fields(self._STATE)] + [
            "n_features_in_",
            "_variants",
            "_variant_list",
            "_coordinates",
        ]
        saved = {name: getattr(self, name) for name in names if hasattr(self, name)}
        if "explained_variance_" in saved:
            saved["_deviations"] = self._score_deviations()
        return saved

    def _for_each_row(self, X: Any, measure: Any) -> Any:
        """`measure` takes a Projection, and then what a RowFunction does."""
        matrix = self._open_fitted(X)
        model = self._model(matrix.dtype)
        function: RowFunction = partial(measure, model)
        dtype = model.dtype_for(matrix.dtype)
        return matrix.map_rows(function, (), dtype, thread_count(self.n_threads))

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():  # scikit-learn's own test takes as long as a few rows.
            check_is_fitted(self)

    def _open_fitted(self, X: Any) -> Matrix:
        self._require_fitted()
        matrix = open_matrix(in_fitted_order(self, X), getattr(self, "missing_values", None))
        check_columns(self, matrix)
        return matrix

    def __sklearn_is_fitted__(self) -> bool:
        return "components_" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_format_version": model_file.FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        model_file.require_known_version(state.pop("_format_version"))
        super().__setstate__(state)


def floats(values: Any) -> Array:
    """An attribute that a user may have replaced, as float32 or float64."""
    if type(values) is np.ndarray and values.dtype in (FLOAT32, FLOAT64):
        return values
    array = np.asarray(values)
    return array.astype(result_dtype(array.dtype), casting="same_kind")


def _scores_from(X: Any, count: int) -> Any:
    if is_instance(X, "dask.array", "Array"):
        return X
    if count == 0 and np.shape(X)[-1:] == (0,):
        return np.asarray(X)
    one_row = getattr(X, "ndim", None) == 1 or (isinstance(X, list | tuple) and np.ndim(X) == 1)
    block = InMemory(np.atleast_2d(X) if one_row else X).block
    if not (type(block) is np.ndarray and block.dtype.kind == "f" and np.isfinite(block).all()):
        _rows.require_finite(block)
    if block.dtype.kind == "V" and not sp.issparse(block):
        block = _rows.dense_rows(block, 0, len(block)).astype(FLOAT32)
    return block[0] if one_row else block
