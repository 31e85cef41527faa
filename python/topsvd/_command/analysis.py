"""Fits a PCA to a user's file, and writes the scores and the model."""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np

from topsvd._estimators.pca import PCA
from topsvd._inputs.bed import BedFile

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
        scores = model.transform(X)
        np.save(folder / _OUTPUTS[0], scores)
        model.save(folder / _OUTPUTS[1])
        written = [folder / name for name in _OUTPUTS]
        if isinstance(X, BedFile):
            written += _write_as_plink(folder, X, scores, model.singular_values_)
        print("\nwrote", *written, sep="\n  ")


def _write_as_plink(folder: Path, X: BedFile, scores: Any, values: Any) -> list[Path]:
    """The eigenpairs of the relationship matrix A A^T / variants, as `plink2 --pca` writes them."""
    vectors = np.divide(scores, values, out=np.zeros_like(scores), where=values > 0)
    rows = [["FID", "IID", *(f"PC{i + 1}" for i in range(len(values)))]]
    for family, person, entries in zip(X.families, X.people, vectors.tolist(), strict=True):
        rows.append([family, person, *(f"{x:.6g}" for x in entries)])
    paths = [folder / "pca.eigenvec", folder / "pca.eigenval"]
    paths[0].write_text("#" + "".join("\t".join(row) + "\n" for row in rows), encoding="utf-8")
    np.savetxt(paths[1], values.astype(np.float64) ** 2 / X.shape[1], "%.6g")
    return paths
