"""`topsvd.load`."""

from typing import Any

import numpy as np

from topsvd._estimators import model_file
from topsvd._estimators.archive import Place
from topsvd._estimators.incremental import IncrementalPCA
from topsvd._estimators.pca import PCA
from topsvd._estimators.truncated_svd import TruncatedSVD

_CLASSES = {kind.__name__: kind for kind in (PCA, TruncatedSVD, IncrementalPCA)}


def load(path: Place) -> Any:
    """The estimator that `save` wrote to a path or a binary file. Nothing in the file is executed.

    Raises
    ------
    ValueError
        If the file is damaged, is not a topsvd model, or has a newer format.
    """
    contents = model_file.read(path, {name: kind().get_params() for name, kind in _CLASSES.items()})
    state: dict[str, Any] = contents.parameters | {"_format_version": contents.version}
    for name, value in contents.fields.items():
        record, _, field = name.rpartition(".")
        (state.setdefault(record, {}) if record else state)[field] = value
    if contents.feature_names is not None:
        state["feature_names_in_"] = np.array(contents.feature_names, dtype=object)
    model = _CLASSES[contents.kind]()
    model.__setstate__(state)
    return model
