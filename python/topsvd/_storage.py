"""Model files: an .npz of arrays with a JSON header, and no pickle. See docs/model-files.md."""

import json
import os
import uuid
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from topsvd._base import FORMAT_VERSION, Projector, require_known_version
from topsvd._incremental import IncrementalPCA
from topsvd._pca import PCA
from topsvd._truncated_svd import TruncatedSVD

_CLASSES = {kind.__name__: kind for kind in (PCA, TruncatedSVD, IncrementalPCA)}
_STREAM = "_stream."
_PER_COMPONENT = ("singular_values_", "explained_variance_", "residuals_", "_deviations")
_PER_FEATURE = ("_mean", "scale_", "_stream.origin", "_stream.offset", "_stream.spreads")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, KeyError, TypeError, IndexError)


def save(model: Projector, path: str | os.PathLike[str]) -> None:
    name, kind = next(item for item in _CLASSES.items() if isinstance(model, item[1]))
    fields = {field: getattr(model, field) for field in (*kind._FITTED, "n_features_in_")}
    if isinstance(model, IncrementalPCA):
        fields |= {_STREAM + key: value for key, value in model._stream.to_fields().items()}
        fields |= {key: vars(model)[key] for key in ("_count", "batch_size_") if key in vars(model)}
    header = {
        "format": "topsvd",
        "version": FORMAT_VERSION,
        "class": name,
        "parameters": {
            key: _plain(getattr(model, key), default)
            for key, default in kind().get_params().items()
        },
        "feature_names": list(getattr(model, "feature_names_in_", [])) or None,
        "arrays": [key for key, value in fields.items() if _is_array(value)],
        "values": {key: value for key, value in fields.items() if not _is_array(value)},
    }
    arrays = {key: fields[key] for key in header["arrays"]}
    target = Path(path).resolve()
    partial = target.with_name(f".topsvd-{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            np.savez(file, header=np.array(json.dumps(header)), **arrays)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator that `save` wrote to `path`. Nothing in the file is executed.

    Raises
    ------
    ValueError
        If the file is truncated, is not a topsvd model, or has a newer format.
    """
    with Path(path).open("rb") as file:
        try:
            archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
            header = json.loads(str(archive["header"]))
            version = {"topsvd": int(header["version"])}[header["format"]]
            if version <= FORMAT_VERSION:
                return _restored(header, {key: archive[key][()] for key in header["arrays"]})
        except (*_DAMAGE, OSError, RuntimeError) as error:
            raise ValueError(
                f"{path} is not a topsvd model file, or it is truncated or damaged ({error!r}); "
                "write it again with model.save"
            ) from error
    require_known_version(version)


def _restored(header: dict[str, Any], arrays: dict[str, Any]) -> Projector:
    kind = _CLASSES[header["class"]]
    fields = header["values"] | arrays
    shape = (fields["n_components_"], fields["n_features_in_"])
    shapes: dict[str, tuple[int, ...]] = {"components_": shape}
    shapes |= dict.fromkeys(_PER_COMPONENT, shape[:1]) | dict.fromkeys(_PER_FEATURE, shape[1:])
    for key, expected in shapes.items():
        if key in arrays and arrays[key].shape != expected:
            raise ValueError(f"{key} has shape {arrays[key].shape}, not {expected}")

    state = kind(**header["parameters"]).__getstate__()
    state |= {key: fields[key] for key in (*kind._FITTED, "n_features_in_")}
    if header["feature_names"] is not None:
        state["feature_names_in_"] = np.array(header["feature_names"], dtype=object)
    if kind is IncrementalPCA:
        state |= {key: fields[key] for key in ("_count", "batch_size_") if key in fields}
        state["_stream"] = {
            key.removeprefix(_STREAM): value
            for key, value in fields.items()
            if key.startswith(_STREAM)
        }
    model = kind()
    model.__setstate__(state)
    return model


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic)


def _plain(value: Any, default: Any) -> Any:
    """Callbacks and random generators cannot be stored, so they become their defaults."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, int | float | str | None) else default
