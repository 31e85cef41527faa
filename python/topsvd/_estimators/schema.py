"""What a saved model must hold. `save` and `load` apply the same test."""

import math
import numbers
from typing import Any, NamedTuple

import numpy as np

from topsvd._inputs.variants import digest_of
from topsvd._request import MISSING, flag, thread_count


class Field(NamedTuple):
    shape: str = ""
    """A letter for each axis: k components, p features, or any number r of rows."""
    kind: type = float
    least: float = -math.inf
    finite: bool = True
    """A square or a bound may have overflowed. A NaN is never allowed."""
    nullable: bool = False
    optional: bool = False


_COMMON = {
    "n_components_": Field(kind=int, least=0),
    "n_features_in_": Field(kind=int, least=1),
    "components_": Field("kp"),
    "singular_values_": Field("k", least=0),
    "explained_variance_": Field("k", least=0, finite=False),
    "explained_variance_ratio_": Field("k", least=0, nullable=True),
    "residuals_": Field("k", least=0, finite=False),
    "converged_": Field(kind=bool),
    "n_iter_": Field(kind=int, least=0),
    "_deviations": Field("k", least=0),
    "_variants": Field(kind=str, optional=True),
    "_variant_list": Field(kind=bytes, optional=True),
    "_coordinates": Field(kind=str, optional=True),
}
_CENTRED = _COMMON | {
    "scale_": Field("p", least=math.ulp(0), finite=False, nullable=True),
    "noise_variance_": Field(least=0, finite=False, nullable=True),
    "_noise_deviation": Field(least=0, nullable=True, optional=True),
    "_mean": Field("p"),
    "_whitening": Field("k", least=0, finite=False),
}
_SCHEMAS = {
    "TruncatedSVD": _COMMON,
    "PCA": _CENTRED
    | {
        "n_samples_": Field(kind=int, least=1),
        "_fill": Field("p", optional=True),
        "_weighted": Field(kind=bool, optional=True),
    },
    "IncrementalPCA": _CENTRED
    | {
        "_count": Field(kind=int, least=1),
        "batch_size_": Field(kind=int, least=1, optional=True),
        "_stream.origin": Field("p"),
        "_stream.offset": Field("p"),
        "_stream.spreads": Field("p", least=0),
        "_stream.factor": Field("rp"),
        "_stream.pending": Field("rp"),
        "_stream.samples": Field(kind=int, least=1),
        "_stream.sketch_rows": Field(kind=int, least=0),
        "_stream.lost": Field(least=0),
        "_stream.single": Field(kind=bool),
    },
}
_TYPES: dict[type, Any] = {
    float: numbers.Real,
    int: numbers.Integral,
    bool: bool | np.bool_,
    str: str,
    bytes: bytes,
}


def most_entries(name: str, fields: dict[str, Any]) -> int:
    """How large an array may be, given the counts that have been read so far."""
    k, p = (int(fields.get(count, 0)) for count in ("n_components_", "n_features_in_"))
    if name in ("_stream.factor", "_stream.pending"):  # Version 1 kept two folds' worth of rows.
        return 2 * max(p * p + 2 * p, 1 << 24)
    if name == "_variant_list":  # Alleles may be long, so only the format of arrays limits it.
        return 1 << 27
    return max(k, 1) * p if name == "components_" else max(k, p)


def check_fields(
    kind: str, parameters: dict[str, Any], feature_names: Any, fields: dict[str, Any]
) -> None:
    schema = _SCHEMAS[kind]
    if unknown := fields.keys() - schema.keys():
        raise ValueError(f"{kind} has no field {min(unknown)!r}")
    for name, field in schema.items():
        if name not in fields and not field.optional:
            raise ValueError(f"{name} is missing")
        if name in fields and not (field.nullable and fields[name] is None):
            _check(name, field, fields)
    k, p = fields["n_components_"], fields["n_features_in_"]
    if max(k, fields.get("_count", 0), fields.get("_stream.sketch_rows", 0)) > p:
        raise ValueError(f"it has more components than its {p} features")
    if feature_names is not None and (
        not isinstance(feature_names, list)
        or len(feature_names) != p
        or not all(isinstance(name, str) for name in feature_names)
    ):
        raise ValueError(f"feature_names_in_ is not {p} strings")
    if "_variant_list" in fields and digest_of(fields["_variant_list"]) != fields.get("_variants"):
        raise ValueError("_variant_list does not have the digest _variants")
    _check_parameters(parameters, p)


def _check(name: str, field: Field, fields: dict[str, Any]) -> None:
    value = fields[name]
    if not field.shape:
        if not isinstance(value, _TYPES[field.kind]) or (field.kind is int and value is True):
            raise ValueError(f"{name} is not of type {field.kind.__name__}")
    elif not isinstance(value, np.ndarray) or value.dtype.kind != "f":
        raise ValueError(f"{name} is not an array of floats")
    else:
        sizes = {"k": fields["n_components_"], "p": fields["n_features_in_"], "r": len(value)}
        shape = tuple(int(sizes[axis]) for axis in field.shape)
        if value.shape != shape:
            raise ValueError(f"{name} has shape {value.shape}, not {shape}")
    if field.kind in (str, bytes):
        return
    if not np.all(value >= field.least) or (field.finite and not np.all(np.abs(value) < math.inf)):
        raise ValueError(f"{name} holds a NaN, an infinity or a value out of its range")


def _check_parameters(parameters: dict[str, Any], features: int) -> None:
    """Those that a loaded model uses without another fit."""
    flag("whiten", parameters.get("whiten", False))
    thread_count(parameters["n_threads"])
    if parameters.get("missing") not in (None, *MISSING):
        raise ValueError(f"missing={parameters['missing']!r} is unknown")
    if not isinstance(parameters.get("missing_values"), numbers.Real | None):
        raise ValueError("missing_values is not a number")
    for name, value in parameters.items():
        if isinstance(value, np.ndarray) and (
            name not in ("center", "scale") or value.shape != (features,)
        ):
            raise ValueError(f"the parameter {name} has shape {value.shape}")
