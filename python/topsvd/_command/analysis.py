"""Fits a PCA to a user's file, and writes the scores and the model."""

import argparse
import time
from typing import Any

import numpy as np

from topsvd._estimators.pca import PCA

_OUTPUTS = ("scores.npy", "model.npz")


def analyse(X: Any, arguments: argparse.Namespace) -> None:
    folder = arguments.out
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
        if any(
            (folder / name).resolve() == arguments.file.resolve()
            for name in _OUTPUTS
            if arguments.file
        ):
            raise ValueError(f"--out {folder} would overwrite the input; name another folder")
    model = PCA(
        arguments.k,
        svd_solver=arguments.method,
        center=not arguments.no_center,
        scale={None: False, "deviation": True}.get(arguments.scale, arguments.scale),
        missing=arguments.missing,
        missing_values=arguments.missing_values,
    )
    start = time.perf_counter()
    model.fit(X)
    seconds, state = (
        time.perf_counter() - start,
        "converged" if model.converged_ else "NOT converged",
    )
    print(f"\n{X.shape[0]:,} x {X.shape[1]:,}, k={arguments.k}")
    print(f"{seconds:.3f} seconds, {model.n_iter_} passes, {state}\n\n{model.summary()}")
    if folder is not None:
        np.save(folder / _OUTPUTS[0], model.transform(X))
        model.save(folder / _OUTPUTS[1])
        print(f"\nwrote {folder / _OUTPUTS[0]} and {folder / _OUTPUTS[1]}")
