"""The matrices that are raced."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

import datasets


def generated(rows: int, columns: int, dtype: str = "f8", decay: float = 0.5) -> Any:
    """Up to 300 factors of strength i**-decay, over noise as strong as the last, off centre."""
    rng = np.random.default_rng(0)
    strengths = np.arange(1, min(rows, columns, 300) + 1) ** -decay
    patterns = strengths[:, None] * rng.standard_normal((len(strengths), columns))
    X = rng.standard_normal((rows, columns), dtype)
    X *= strengths[-1] * (min(rows, columns) ** 0.5) / 2
    for part in np.array_split(X, 16):
        part += rng.standard_normal((len(part), len(strengths)), dtype) @ patterns.astype(dtype)
    X += 2 * rng.standard_normal(columns)
    return X


def counts(rows: int, columns: int, density: float = 0.1) -> Any:
    """Log counts of 40 kinds of cell, of unequal frequency, that each favour their own genes."""
    rng = np.random.default_rng(0)
    rates = rng.lognormal(size=columns) * rng.lognormal(sigma=0.8, size=(40, columns))
    rates *= 1.3 * density / rates.mean()
    kinds = np.minimum(rng.geometric(0.08, rows) - 1, 39)
    parts = np.array_split(kinds, 1 + rows * columns // 2**24)
    blocks = [sp.csr_array(rng.poisson(rates[part]).astype("f4")).log1p() for part in parts]
    return sp.vstack(blocks, format="csr")


class Workload(NamedTuple):
    make: Callable[[], Any]
    k: int
    about: str = "generated"


QUICK = {
    "medium": Workload(partial(generated, 8_000, 2_000), 20),
    "small": Workload(partial(generated, 500, 50), 5),
    "pixels": Workload(partial(datasets.fashion_mnist, "u1"), 50, "Fashion-MNIST"),
    "cells": Workload(partial(counts, 50_000, 2_000), 50, "generated counts"),
}
_LAYERS = [f"h.{layer}.mlp.c_fc.weight" for layer in range(4)]
FULL = QUICK | {
    "square64": Workload(partial(generated, 20_000, 5_000), 20),
    "square32": Workload(partial(generated, 20_000, 5_000, "f4"), 50),
    "wide": Workload(partial(generated, 2_000, 50_000, "f4"), 20),
    "narrow": Workload(partial(generated, 2_000_000, 100, "f4"), 10),
    "images": Workload(partial(datasets.fashion_mnist, "f8"), 50, "Fashion-MNIST"),
    "images10": Workload(partial(datasets.fashion_mnist, "f4"), 10, "Fashion-MNIST"),
    "weights": Workload(partial(datasets.gpt2, _LAYERS), 20, "GPT-2 layers"),
    "embeddings": Workload(partial(datasets.gpt2, ["wte.weight"]), 50, "GPT-2 tokens"),
    "text": Workload(datasets.definitions, 50, "GCIDE TF-IDF"),
}


@lru_cache(maxsize=1)
def made(make: Callable[..., Any], *arguments: Any) -> Any:
    """Neighbouring benchmarks share a matrix, and only one is kept."""
    return make(*arguments)


def describe(X: Any) -> str:
    return f"{X.shape[0]:,} x {X.shape[1]:,} {X.dtype}{' CSR' if sp.issparse(X) else ''}"
