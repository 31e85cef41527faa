"""Holds X's columns to those of the fit. The wording is scikit-learn's, which callers match."""

import warnings
from typing import Any

import numpy as np

from topsvd._inputs.base import Matrix
from topsvd._inputs.bed import BedFile
from topsvd._inputs.variants import from_text
from topsvd._labels import digest_of
from topsvd._native import Array

_NAMES_SHOWN = 5
_MOST_ABSENT_VARIANTS = 0.05


def feature_names_of(matrix: Matrix) -> Array | None:
    """Only labels that are all text count as names."""
    if matrix.names is None:
        return None
    kinds = set(map(type, matrix.names))
    text = [issubclass(kind, str) for kind in kinds]
    if any(text) and not all(text):
        raise TypeError(
            "Feature names are only supported if all input features have string names, but X's "
            f"are of the types {sorted(kind.__name__ for kind in kinds)}; convert them, for "
            "example with X.columns = X.columns.astype(str)"
        )
    return np.array(matrix.names, dtype=object) if all(text) else None


def remember_columns(estimator: Any, matrix: Matrix, names: Array | None) -> None:
    estimator.n_features_in_ = matrix.shape[1]
    known = {
        "feature_names_in_": names,
        "_variants": getattr(matrix.genotypes, "_digest", None),
        "_variant_list": getattr(matrix.genotypes, "_text", None),
        "_coordinates": _digest(matrix),
    }
    for attribute, value in known.items():
        vars(estimator).pop(attribute, None)
        if value is not None:
            setattr(estimator, attribute, value)


def in_fitted_order(estimator: Any, X: Any) -> Any:
    """A .bed file with the variants and alleles of the fit. Anything else is left as it is."""
    own = vars(estimator)
    if not isinstance(X, BedFile) or "_variant_list" not in own or X._digest == own["_variants"]:
        return X
    matched, absent = X._matched_to(from_text(own["_variant_list"]))
    if absent:
        shown = ", ".join(absent[:_NAMES_SHOWN] + ["..."] * (len(absent) > _NAMES_SHOWN))
        state = (
            f"X lacks {len(absent):,} of the {matched.shape[1]:,} variants of the fit, or has "
            f"other alleles for them: {shown}"
        )
        fills = getattr(estimator, "missing", None) is not None
        if not fills or len(absent) > _MOST_ABSENT_VARIANTS * matched.shape[1]:
            raise ValueError(
                f"{state}; a model with missing= allows {_MOST_ABSENT_VARIANTS:.0%} of them to be "
                "absent, so fit again on the variants that both files have"
            )
        warnings.warn(f"{state}; they count as missing, which shrinks the scores", stacklevel=5)
    return matched


def check_columns(estimator: Any, matrix: Matrix) -> None:
    kind, own = type(estimator).__name__, vars(estimator)
    if matrix.genotypes is None or "_variants" not in own:
        _check_names(kind, own, matrix)
    elif matrix.genotypes._digest != own["_variants"]:
        raise ValueError(
            f"X's variants or alleles differ from those that {kind} was fitted on, and this model "
            "is too old to match them; fit it again, or extract the same variants in the same "
            "order, with the same allele 1, and open the same chromosomes"
        )
    if "_coordinates" in own and _digest(matrix) not in (None, own["_coordinates"]):
        raise ValueError(
            f"the coordinates of X's columns differ from those that {kind} was fitted on, or are "
            "in another order; align X with the training field first, for example by reindex_like"
        )
    expected = own.get("n_features_in_", matrix.shape[1])
    if matrix.shape[1] != expected:
        raise ValueError(
            f"X has {matrix.shape[1]} features, but {kind} is expecting {expected} features as "
            "input."
        )


def _check_names(kind: str, own: dict[str, Any], matrix: Matrix) -> None:
    names, fitted = feature_names_of(matrix), own.get("feature_names_in_")
    if names is not None and fitted is not None:
        _require_same(list(names), list(fitted))
    elif matrix.genotypes is not None or "_variants" in own:
        return  # Dosages in an array have no way to carry their variants' names.
    elif names is not None:
        warnings.warn(
            f"X has feature names, but {kind} was fitted without feature names", stacklevel=6
        )
    elif fitted is not None:
        message = f"X does not have valid feature names, but {kind} was fitted with feature names"
        warnings.warn(message, stacklevel=6)


def _digest(matrix: Matrix) -> str | None:
    return None if matrix.coordinates is None else digest_of(matrix.coordinates)


def _require_same(names: list[str], fitted: list[str]) -> None:
    if names == fitted:
        return
    message = "The feature names should match those that were passed during fit.\n"
    groups = {
        "Feature names unseen at fit time:": sorted(set(names) - set(fitted)),
        "Feature names seen at fit time, yet now missing:": sorted(set(fitted) - set(names)),
    }
    for title, group in groups.items():
        shown = group[:_NAMES_SHOWN] + ["..."] * (len(group) > _NAMES_SHOWN)
        message += f"{title}\n" * bool(group) + "".join(f"- {name}\n" for name in shown)
    if not any(groups.values()):
        message += "Feature names must be in the same order as they were in fit.\n"
    raise ValueError(message)
