"""Turns a fitted model into forms that need no topsvd."""

import copy
from typing import Any

import numpy as np

from topsvd._native import Array, Projection


def affine(model: Projection) -> tuple[Array, Array]:
    dtype, weight = model.components.dtype, model.components.astype(np.float64, order="C")
    if model.scale is not None:
        weight /= model.scale
    if model.gains is not None:
        weight *= model.gains[:, None]
    with np.errstate(over="ignore"):
        weight = weight.astype(dtype)
        # The bias must cancel the products of the rounded weights, not those of the exact ones.
        bias = np.zeros(len(weight)) if model.centre is None else -(weight @ model.centre)
        bias = bias.astype(dtype)
    if not (np.isfinite(weight).all() and np.isfinite(bias).all()):
        raise ValueError(f"this model's affine map overflows {dtype}; rescale X and fit it again")
    return weight, bias


def as_scikit_learns(estimator: Any, model: Projection) -> Any:
    from sklearn.pipeline import Pipeline

    if model.ridges is not None:
        raise ValueError(
            "scikit-learn has no step that fills gaps as missing='fit' does; use to_affine for "
            "complete rows, or fit with missing='mean'"
        )
    last = _decomposition(estimator, model)
    steps = {**_imputers(estimator, model), "scaler": _scaler(model)}
    steps |= {type(last).__name__.lower(): last, "whitener": _whitener(last, model)}
    steps = {name: step for name, step in steps.items() if step is not None}
    first, *_, last = [*steps.values()] * 2
    names = getattr(estimator, "feature_names_in_", None)
    if names is not None:
        first.feature_names_in_ = np.array(names, dtype=object)
    output = getattr(estimator, "_sklearn_output_config", {}).get("transform")
    for step in steps.values():
        vars(step).setdefault("n_features_in_", model.components.shape[1])
        # Earlier steps hand arrays on, whatever scikit-learn's global setting is.
        step.set_output(transform=output if step is last else "default")
    return last if len(steps) == 1 else Pipeline(list(steps.items()))


def _imputers(estimator: Any, model: Projection) -> dict[str, Any]:
    """One for NaN, and one for any further code."""
    from sklearn.impute import SimpleImputer

    if model.fill is None:
        return {}
    codes = {"imputer": np.nan, "code_imputer": estimator.missing_values}
    imputers = {}
    for name, code in codes.items():
        if code is not None and (name == "imputer" or not np.isnan(code)):
            # Only an imputer with an indicator has an inverse. Fitted on no gaps, it adds nothing.
            imputer = SimpleImputer(missing_values=code, add_indicator=True)
            imputer.fit(np.full((1, len(model.fill)), float(code == 0), model.components.dtype))
            imputer.statistics_ = np.array(model.fill, model.components.dtype)
            imputers[name] = imputer
    return imputers


def _whitener(step: Any, model: Projection) -> Any:
    """scikit-learn's PCA divides by no deviation under its epsilon, so such a model needs a
    step."""
    from sklearn.preprocessing import StandardScaler

    if model.gains is None or model.gains.max(initial=0) * np.finfo(step.components_.dtype).eps < 1:
        return None
    step.whiten, scaler = False, StandardScaler(with_mean=False)
    scaler.scale_ = 1 / np.where(model.gains > 0, model.gains, 1)
    scaler.mean_, scaler.var_, scaler.n_features_in_ = None, None, len(model.gains)
    return scaler


def _scaler(model: Projection) -> Any:
    from sklearn.preprocessing import StandardScaler

    if model.scale is None:
        return None
    scaler = StandardScaler()
    # A column of infinite scale has no loadings, so any finite divisor serves.
    scaler.scale_ = np.where(np.isinf(model.scale), 1.0, model.scale)
    scaler.mean_, scaler.var_ = np.array(model.centre), scaler.scale_**2
    return scaler


def _decomposition(estimator: Any, model: Projection) -> Any:
    from sklearn import decomposition

    kind = next(
        kind for kind in type(estimator).__mro__ if kind.__module__.startswith("topsvd.")
    ).__name__
    step = getattr(decomposition, kind)(n_components=len(model.components))
    shared = (
        "explained_variance_",
        "explained_variance_ratio_",
        "singular_values_",
        "noise_variance_",
        "n_samples_",
        "n_samples_seen_",
        "var_",
    )
    for name in shared:
        if hasattr(estimator, name):
            setattr(step, name, copy.copy(getattr(estimator, name)))
    step.components_ = np.array(model.components, order="C")
    if kind == "IncrementalPCA":
        step.batch_size_ = 5 * model.components.shape[1]
    if model.scale is not None:
        step.components_[:, np.isinf(model.scale)] = 0
    if model.centre is not None:
        step.n_components_ = len(model.components)
        step.mean_ = (model.centre * (model.scale is None)).astype(model.components.dtype)
    if model.gains is not None:
        step.whiten = True
        # scikit-learn would magnify a component that is only rounding noise, where we score zero.
        silent = model.gains == 0
        step.components_[silent], step.explained_variance_[silent] = 0, 1
    return step
