"""Decomposes a dense matrix, and shows time and accuracy beside numpy.linalg.svd."""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from topsvd._native import Array
from topsvd._svd import svd


def generated(rows: int, columns: int) -> Array:
    """Slowly falling singular values over noise, on non-zero column means."""
    rng = np.random.default_rng(0)
    rank = min(rows, columns, 200)
    left = rng.standard_normal((rows, rank)) / np.sqrt(np.arange(1, rank + 1))
    X = left @ rng.standard_normal((rank, columns))
    X += 0.5 * rng.standard_normal(X.shape) + rng.standard_normal(columns)
    return X


def worst_residual(X: Array, mean: Array, U: Array, s: Array, Vt: Array) -> float:
    """Measured in float64, relative to each value that is above rounding."""
    forward, backward = np.zeros(len(s)), -(Vt.T * s.astype(np.float64)) / (s[0] or 1)
    values = s.astype(np.float64) / (s[0] or 1)
    step = max(1, 2**22 // X.shape[1])
    for first in range(0, len(X), step):
        A, u = (X[first : first + step] - mean) / (s[0] or 1), U[first : first + step]
        forward += ((A @ Vt.T - u * values) ** 2).sum(axis=0)
        backward += A.T @ u
    residuals = np.maximum(np.sqrt(forward), np.linalg.norm(backward, axis=0))
    real = values > 100 * np.finfo(s.dtype).eps
    return float((residuals[real] / values[real]).max(initial=0))


def timed(function: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def compare(X: Array, arguments: argparse.Namespace) -> None:
    k, center = arguments.k, not arguments.no_center
    seconds, result = timed(lambda: svd(X, k, center=center, method=arguments.method))
    mean = result.mean if center else np.zeros(X.shape[1])
    print(f"\n{X.shape[0]:,} x {X.shape[1]:,} {X.dtype}, k={k}{', centred' if center else ''}")
    print(f"singular values: {np.array2string(result.s, precision=4, threshold=6)}\n")
    print(f"{'':18}{'seconds':>9}{'residual':>10}")
    state = "converged" if result.converged else "NOT converged"
    print(
        f"{'topsvd':18}{seconds:9.3f}{worst_residual(X, mean, *result):10.1e}"
        f"   {result.method}, {result.passes} passes, {state}",
        flush=True,
    )
    if arguments.no_numpy:
        return
    slow, (U, s, Vt) = timed(
        lambda: np.linalg.svd(X - mean.astype(result.s.dtype), full_matrices=False)
    )
    residual = worst_residual(X, mean, U[:, :k], s[:k], Vt[:k])
    print(f"{'numpy.linalg.svd':18}{slow:9.3f}{residual:10.1e}")
    difference = np.abs(result.s - s[:k]).max() / (s[0] or 1)
    print(f"\nspeed-up {slow / seconds:.1f}x; the values differ by {difference:.1e} of the largest")
