"""A seeded differential run against LAPACK: python tests/stress.py [CASES [FIRST_SEED]]."""

import sys
import warnings

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import aslinearoperator

import topsvd
from contract import METHODS, SPECTRA, assert_contract, planted


def random_values(rng, size):
    kind = rng.choice([*SPECTRA, "geometric", "clusters", "dominant"])
    if kind == "geometric":
        return 10.0 ** -np.linspace(0, rng.uniform(0, 20), size)
    if kind == "clusters":
        levels = 10.0 ** -rng.uniform(0, rng.uniform(0, 4), rng.integers(1, 6))
        return rng.choice(levels, size) * (1 + 10 ** -rng.uniform(1, 17) * rng.random(size))
    if kind == "dominant":
        return np.r_[10 ** rng.uniform(1, 9), SPECTRA["slow"](size - 1)]
    return SPECTRA[kind](size)


def random_entries(rng):
    n, p = np.exp(rng.uniform(0, np.log(1200 if rng.random() < 0.1 else 260), 2)).astype(int)
    if rng.random() < 0.03:
        n, p = rng.integers(2000, 6000), rng.integers(60, 130)
    kind = rng.choice(["planted", "noise", "repeats", "sparse"], p=[0.7, 0.1, 0.1, 0.1])
    if kind == "planted":
        return planted(n, p, random_values(rng, min(n, p)), rng.integers(2**32))
    X = rng.standard_normal((n, p))
    if kind == "repeats":
        return X[rng.integers(min(n, rng.integers(1, 20)), size=n)]
    return X * (rng.random((n, p)) < rng.uniform(0, 0.2)) if kind == "sparse" else X


def random_matrix(rng):
    X = random_entries(rng)
    X /= np.abs(X).max() or 1
    dtype = np.dtype(rng.choice(["f8", "f4", "f2", "u1", "i4"], p=[0.45, 0.4, 0.05, 0.05, 0.05]))
    if dtype.kind != "f":
        return np.rint((X + 1) * 127).astype(dtype)
    if dtype.itemsize > 2:
        if rng.random() < 0.3:
            X += rng.standard_normal(X.shape[1]) * 10 ** rng.uniform(-2, dtype.itemsize)
        if rng.random() < 0.2:
            X *= 10 ** rng.uniform(-4, 4, X.shape[1])
        if rng.random() < 0.2:
            X *= 10 ** (rng.uniform(-1, 1) * (270 if dtype.itemsize == 8 else 22))
    if rng.random() < 0.1:
        X[:, rng.integers(X.shape[1])] = X[0, 0]
    return X.astype(dtype)


class Stored:
    """The least that a file offers."""

    def __init__(self, array):
        self.array, self.shape, self.dtype = array, array.shape, array.dtype

    def __getitem__(self, index):
        return self.array[index]


LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "strided": lambda X: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
    "csr": sp.csr_array,
    "csc": sp.csc_array,
    "file": Stored,
    "operator": aslinearoperator,
}


def random_case(seed):
    rng = np.random.default_rng(seed)
    X = random_matrix(rng)
    layout = rng.choice(list(LAYOUTS), p=[0.35, 0.2, 0.1, 0.1, 0.1, 0.08, 0.07])
    if X.dtype == np.float16 and layout in ("csr", "csc", "operator"):
        layout = "C"
    free = layout == "operator"
    k = int(np.exp(rng.uniform(0, np.log(min(*X.shape, 70) + 1))))
    options = {
        "method": str(rng.choice(METHODS[:4] if free else METHODS)),
        "center": bool(rng.random() < 0.5),
        "scale": bool(rng.random() < 0.2 and not free),
        "tol": [None, 0, 10 ** -rng.uniform(1, 12)][rng.choice(3, p=[0.7, 0.1, 0.2])],
        "max_passes": int(rng.integers(8, 40)) if rng.random() < 0.1 else None,
        "n_threads": int(rng.choice([1, 2, 3, 16])),
        "random_state": seed,
    }
    if rng.random() < 0.1:
        exact = np.linalg.svd(X / (np.abs(X).max() or 1) * np.float64(1), full_matrices=False).Vh
        options["start"] = exact[rng.integers(min(3, len(exact))) :][:k]
    return X, str(layout), k, options


def run_case(seed):
    return judge(*random_case(seed))


def judge(X, layout, k, options):
    """Returns whether it converged. Only a cap, or an operator's own rounding, excuses a no."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", topsvd.ConvergenceWarning)
        result = topsvd.svd(LAYOUTS[layout](X), k, **options)
    excused = options["max_passes"] is not None or (layout == "operator" and options["center"])
    judged = {name: options[name] for name in ("center", "scale", "tol")}
    assert_contract(X, result, **judged, must_converge=not excused)
    return result.converged


def main(count=20_000, first=0):
    failures = converged = 0
    for seed in range(first, first + count):
        try:
            converged += run_case(seed)
        except Exception as error:
            failures += 1
            X, layout, k, options = random_case(seed)
            options["start"] = "start" in options
            print(
                seed, repr(error)[:100], X.shape, X.dtype, layout, k, *options.values(), flush=True
            )
    print(f"{count} cases: {converged} converged, {failures} failed")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
