"""Model files: arrays with a JSON header, and no pickle. See docs/reference/model-files.md."""

import json
from typing import Any, NamedTuple

import numpy as np

from topsvd._estimators import archive
from topsvd._estimators.archive import Archive, Place
from topsvd._estimators.schema import check_fields, most_entries

FORMAT_VERSION = 3

_LONGEST_HEADER_BYTES = 1 << 30
_PARAMETER = "parameter."
"""Before the name of a parameter that is an array."""


class Contents(NamedTuple):
    kind: str
    version: int
    parameters: dict[str, Any]
    feature_names: list[str] | None
    fields: dict[str, Any]


class NewerFormatError(ValueError):
    pass


def require_known_version(version: int) -> None:
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"this model has format version {version}, but this topsvd reads up to "
            f"{FORMAT_VERSION}; upgrade topsvd"
        )


def write(
    path: Place,
    kind: str,
    parameters: dict[str, tuple[Any, Any]],
    feature_names: Any,
    fields: dict[str, Any],
) -> None:
    """`parameters` has each one's value and its default."""
    plain = {name: _storable(*pair) for name, pair in parameters.items()}
    names = None if feature_names is None else list(feature_names)
    fields = {name: np.asarray(x) if isinstance(x, list) else x for name, x in fields.items()}
    try:
        check_fields(kind, plain, names, fields)
    except ValueError as error:
        raise ValueError(
            f"this model could not be loaded again, so it is not saved: {error}; make its "
            "attributes agree, or fit it again"
        ) from None
    arrays = {name: value for name, value in fields.items() if _is_array(value)}
    arrays |= {_PARAMETER + name: value for name, value in plain.items() if _is_array(value)}
    header = {
        "format": "topsvd",
        "version": FORMAT_VERSION,
        "class": kind,
        "parameters": {name: value for name, value in plain.items() if not _is_array(value)},
        "feature_names": names,
        "arrays": list(arrays),
        "values": {name: value for name, value in fields.items() if not _is_array(value)},
    }
    archive.write(path, {"header": np.array(json.dumps(header)), **arrays})


def read(path: Place, defaults: dict[str, dict[str, Any]]) -> Contents:
    """`defaults` has the parameters of each class."""
    with archive.opened(path) as file:
        try:
            return _contents(Archive(file), defaults)
        except NewerFormatError:
            raise
        except Exception as error:  # Damage can surface as nearly any kind of error.
            raise ValueError(
                f"{path} is not a topsvd model file, or it is truncated or damaged "
                f"({repr(error)[:200]}); write it again with model.save"
            ) from error


def _contents(entries: Archive, defaults: dict[str, dict[str, Any]]) -> Contents:
    header = json.loads(str(entries.read("header", _LONGEST_HEADER_BYTES)))
    version = {"topsvd": header["version"]}[header["format"]]
    if type(version) is not int or version < 1:
        raise ValueError(f"its version is {version!r}")
    require_known_version(version)
    kind, names = header["class"], header["feature_names"]
    fields, parameters = dict(header["values"]), dict(header["parameters"])
    # The counts come first, since they say how large the arrays may be.
    for name in sorted(header["arrays"], key=lambda name: not name.startswith("n_")):
        array = entries.read(name, 16 * most_entries(name, fields))[()]
        (parameters if name.startswith(_PARAMETER) else fields)[name.removeprefix(_PARAMETER)] = (
            array
        )
    if unknown := parameters.keys() - defaults[kind].keys():
        raise ValueError(f"{kind} has no parameter {min(unknown)!r}")
    parameters = defaults[kind] | parameters  # Version 1 lacks those that came later.
    check_fields(kind, parameters, names, fields)
    return Contents(kind, version, parameters, names, fields)


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic)


def _storable(value: Any, default: Any) -> Any:
    """Callbacks and random generators cannot be stored, so they become their defaults."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, int | float | str | None):
        return value
    return np.asarray(value, np.float64) if np.ndim(value) == 1 else default
