"""What all three estimators share: projecting, reconstructing, describing and saving."""

import os
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from topsvd import _core
from topsvd._arrays import in_memory, result_dtype
from topsvd._engine import Decomposition
from topsvd._inputs import open_matrix
from topsvd._matrix import Matrix, require_finite
from topsvd._model import Model
from topsvd._request import thread_count
from topsvd._summary import Summary, summarize
from topsvd._sweeps import Array

FORMAT_VERSION = 1


class Projector(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    _FITTED: ClassVar[tuple[str, ...]] = (
        "components_",
        "singular_values_",
        "explained_variance_",
        "explained_variance_ratio_",
        "residuals_",
        "converged_",
        "n_iter_",
        "n_components_",
        "_deviations",
    )
    """The results of a fit. They are what is saved, so their names are part of the format."""

    def _model(self) -> Model:
        return Model(self.components_)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    @property
    def loadings_(self) -> Array:
        """The components, each scaled by the standard deviation of its scores."""
        return (self.components_ * self._deviations[:, None]).astype(self.components_.dtype)

    def transform(self, X: Any) -> Any:
        """The scores of X's rows. For a Dask array they are a lazy Dask array."""
        fitted = self.__dict__
        if type(X) is np.ndarray and "components_" in fitted and "feature_names_in_" not in fitted:
            scores = _core.few_scores(X, *self._model())
            if scores is not None:
                return scores
        return self._open_fitted(X).scores(self._model(), thread_count(self.n_threads))

    def inverse_transform(self, X: Any) -> Any:
        """The rows, in the original units, that have the scores X."""
        check_is_fitted(self)
        if hasattr(X, "map_blocks"):
            scores = X
        elif np.shape(X)[-1:] == (0,) == self.components_.shape[:1]:
            scores = np.asarray(X)
        else:
            one_row = np.ndim(X) == 1
            block = in_memory(np.atleast_2d(X) if one_row else X)
            require_finite(block)
            scores = block[0] if one_row else block
        if scores.shape[-1] != len(self.components_):
            raise ValueError(
                f"X has {scores.shape[-1]} columns, but the model has {len(self.components_)} "
                "components; pass scores from transform"
            )
        model = self._model()
        dtype = np.result_type(result_dtype(scores.dtype), self.components_.dtype)
        patterns = self.components_.astype(np.float64)
        if model.gains is not None:
            patterns *= self._deviations[:, None]
        if model.scale is not None:
            patterns *= model.scale
        rows = scores @ patterns.astype(dtype)
        return rows if model.mean is None else rows + model.mean.astype(dtype)

    def reconstruction_error(self, X: Any) -> Any:
        """For each row, the Euclidean distance to its reconstruction, in X's units."""
        matrix, model = self._open_fitted(X), self._model()
        dtype = model.dtype_for(matrix.dtype)
        return matrix.map_rows(model.errors, (), dtype, thread_count(self.n_threads))

    def summary(self, n_features: int = 3) -> Summary:
        """A table of each component's variance, its share and its strongest features."""
        check_is_fitted(self)
        return summarize(self, n_features)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to `path`, atomically, for `topsvd.load`."""
        from topsvd._storage import save

        check_is_fitted(self)
        save(self, path)

    def _open_fitted(self, X: Any) -> Matrix:
        check_is_fitted(self)
        matrix = open_matrix(X)
        self._check_columns(X, matrix, reset=False)
        return matrix

    def _check_columns(self, X: Any, matrix: Matrix, *, reset: bool) -> None:
        """scikit-learn is shown a frame for its names, and otherwise only the shape."""
        if reset and matrix.names is None:  # Asking would take a fifth of a small fit.
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = matrix.shape[1]
            return
        shown = X if matrix.names is not None else np.broadcast_to(0.0, (1, matrix.shape[1]))
        validate_data(self, shown, reset=reset, skip_check_array=True)

    def __sklearn_is_fitted__(self) -> bool:
        return "components_" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        require_known_version(state.pop("_format_version"))
        super().__setstate__(state)


def require_known_version(version: int) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"this model has format version {version}, but this topsvd reads up to "
            f"{FORMAT_VERSION}; upgrade topsvd"
        )


def fitted_state(
    found: Decomposition, count: int, deviations: Array, total_deviation: float
) -> dict[str, Any]:
    """Projector._FITTED for the first `count` triplets, given their scores' deviations."""
    dtype, deviations = found.Vt.dtype, deviations[:count]
    ratios = (deviations / (total_deviation or 1)) ** 2
    with np.errstate(over="ignore"):
        return {
            "components_": found.Vt if count == len(found.s) else found.Vt[:count].copy(),
            "singular_values_": found.s[:count].astype(dtype),
            "explained_variance_": (deviations**2).astype(dtype),
            "explained_variance_ratio_": None
            if np.isnan(total_deviation)
            else ratios.astype(dtype),
            "residuals_": found.residuals[:count].astype(dtype),
            "converged_": found.converged,
            "n_iter_": found.passes,
            "n_components_": count,
            "_deviations": deviations,
        }
