"""A seeded differential run against LAPACK: python tests/stress.py [CASES [FIRST_SEED]]."""

import sys
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.sparse as sp
from scipy.sparse.linalg import aslinearoperator

import topsvd
from contract import (
    METHODS,
    SPECTRA,
    assert_contract,
    assert_eigenpairs,
    default_tol,
    planted,
    singular_values,
    standardize,
)
from plink import write_bed


def random_values(rng, size):
    kind = rng.choice([*SPECTRA, "geometric", "clusters", "dominant", "plateau"])
    if kind == "plateau":
        return 1 + 10 ** -rng.uniform(1, 6) * (np.arange(size) < rng.integers(1, 4))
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
    elif rng.random() < 0.002:  # Large enough for a spectrum estimate and a float Gram matrix.
        n, p = rng.integers(5000, 9000), rng.integers(300, 420)
    kinds = {"planted": 0.6, "noise": 0.1, "repeats": 0.1, "sparse": 0.1, "dummies": 0.1}
    kind = rng.choice(list(kinds), p=list(kinds.values()))
    if kind == "dummies":
        levels = rng.integers(2, 12)
        groups = [np.eye(levels)[rng.integers(levels, size=n)] for _ in range(p // levels + 1)]
        return np.hstack(groups)[:, :p]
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
    if layout in ("csr", "csc") and seed % 2:  # Offsets may have filled it.
        X = X * (
            np.random.default_rng(seed).random(X.shape) < np.linspace(0, 1.05, X.shape[1]) ** 8
        )
    if X.dtype == np.float16 and layout in ("csr", "csc", "operator"):
        layout = "C"
    free = layout == "operator"
    k = int(np.exp(rng.uniform(0, np.log(min(*X.shape, 70) + 1))))
    options = {
        "method": str(rng.choice(METHODS[:4] if free else METHODS)),
        "center": bool(rng.random() < 0.5),
        "scale": bool(rng.random() < 0.2 and not free),
        "tol": [None, 0, 10 ** -rng.uniform(1, 12)][rng.choice(3, p=[0.7, 0.1, 0.2])],
        "max_passes": int(2 ** rng.uniform(1, 5.5)) if rng.random() < 0.15 else None,
        "n_threads": int(rng.choice([1, 2, 3, 16])),
        "random_state": seed,
    }
    if options["method"] == "power" and X.size > 3e5:  # It would take minutes.
        options["method"] = "auto"
    if rng.random() < 0.1:
        exact = np.linalg.svd((X / (np.abs(X).max() or 1)).astype("f8"), full_matrices=False).Vh
        options["start"] = exact[rng.integers(min(3, len(exact))) :][:k]
    if rng.random() < 0.12 and not free:
        k, options["energy"] = None, float(rng.choice([rng.random(), 0.9, 0.99, 0.9999]))
    if rng.random() < 0.1:
        options["center"] = X.astype("f8")[rng.integers(len(X), size=3)].mean(axis=0)
    if rng.random() < 0.1:
        options["scale"] = 10 ** rng.uniform(-2, 2, X.shape[1])
        options["scale"][1 :: 2 + seed % 5] *= np.inf if seed % 3 == 0 else 1
    if rng.random() < 0.12 and not free:
        X, options = with_gaps(rng, X, options)
    if rng.random() < 0.15 and "start" not in options:
        weights = rng.choice([0, 1, 1, 2, 10 ** rng.uniform(-3, 6)], len(X))
        weights[rng.integers(len(X))] = 2
        options["sample_weight"] = weights if rng.random() < 0.7 else None
        options["iterated_power"] = int(rng.integers(8)) if rng.random() < 0.5 else "auto"
    plain = not {"missing", "sample_weight"} & options.keys() and layout != "file"
    if plain and X.dtype.char in "fd" and rng.random() < 0.15:
        X, options = made_complex(rng, X, options)
    return X, str(layout), k, options


def made_complex(rng, X, options):
    """Phases on the rows and columns keep the spectrum. A shuffled imaginary part changes it."""
    left, right = (np.exp(2j * np.pi * rng.random(size)) for size in X.shape)
    choices = [left[:, None] * X * right, X + 1j * rng.permutation(X)[:, ::-1], X + 0j]
    given = {
        name: options[name] * right for name in ("start", "center") if np.ndim(options.get(name))
    }
    return choices[rng.choice(3, p=[0.6, 0.3, 0.1])].astype(np.result_type(X, 1j)), options | given


def with_gaps(rng, X, options):
    gaps, options = (
        rng.random(X.shape) < rng.choice([0.01, 0.2, 0.8]),
        options | {"missing": "mean"},
    )
    if X.dtype.kind == "f" and rng.random() < 0.7:
        return np.where(gaps, X.dtype.type(np.nan), X), options
    if rng.random() < 0.5:
        X, options["scale"] = np.digitize(X, np.quantile(X.astype("f8"), [0.6, 0.9])), "binomial"
        X, options["center"] = X.astype("i1"), True
    return np.where(gaps, X.dtype.type(99), X), options | {"missing_values": 99}


def solve(X, layout, k, options, A):
    """Weights and power steps are the estimator's, whose U is taken from the right answer's A."""
    if "sample_weight" not in options:
        return topsvd.svd(LAYOUTS[layout](X), k, **options)
    given = dict(options)
    weights, count, method = (
        given.pop("sample_weight"),
        k or given.pop("energy"),
        given.pop("method"),
    )
    model = topsvd.PCA(count, svd_solver=method, **given).fit(LAYOUTS[layout](X), None, weights)
    Q, R = np.linalg.qr(A / (np.abs(A).max() or 1) @ model.components_.T)
    s, Vt = model.singular_values_, model.components_
    U = (Q * np.copysign(1, R.diagonal())).astype(s.dtype)
    # That U is a power step ahead of a wide solve's, so only a converged residual carries over.
    residuals = model.residuals_ if model.converged_ or len(A) >= A.shape[1] else s + np.inf
    return replace(
        topsvd.svd([[1]], 1),
        U=U,
        s=s,
        Vt=Vt,
        residuals=residuals,
        converged=model.converged_,
        frobenius_error=None,
    )


def judge(X, layout, k, options):
    """Returns whether it converged. A no needs a cap, or a rounding that the docs name."""
    center, scale, weights = options["center"], options["scale"], options.get("sample_weight")
    meant = np.where(X == 99, np.nan, X) if "missing_values" in options else X
    A = standardize(meant, center, scale, weights) if "sample_weight" in options else None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", topsvd.ConvergenceWarning)
        try:
            result = solve(X, layout, k, options, A)
        except ValueError as error:
            if weights is not None and "observed entries sums to 1 or less" in str(error):
                return False
            if (options["max_passes"] or 8) >= 8 or "max_passes" not in str(error):
                raise
            return False
    capped = options["max_passes"] is not None or options.get("iterated_power", "auto") != "auto"
    cancels = weights is not None and "missing" in options and options["tol"] is not None
    excused = capped or cancels or (layout == "operator" and center is not False)
    assert_contract(
        meant, result, center, scale, options["tol"], not excused, weights, options.get("energy")
    )
    return result.converged


def run_plateau(seed):
    """A few values just above a great many equal ones, too many for LAPACK to judge."""
    rng = np.random.default_rng(seed)
    dtype, size = rng.choice(["f4", "f8"]), int(10 ** rng.uniform(2.5, 5))
    tol, k = default_tol(dtype), int(rng.integers(1, 5))
    values = 1 - tol * 10 ** rng.uniform(-4, 0) * rng.random(size) * rng.integers(2)
    raised = rng.choice(size, rng.integers(1, 4), replace=False)
    values[raised] = 1 + tol * 10 ** rng.uniform(0.3, 3, len(raised))
    values = values.astype(dtype)
    method = str(rng.choice(["auto", "krylov", "randomized"]))
    result = topsvd.svd(sp.diags_array(values).tocsr(), k, method=method, random_state=seed)
    exact = np.sort(values)[::-1][:k]
    assert result.converged, "not converged"
    allowed = tol * exact + 100 * np.finfo(dtype).eps * exact[0]
    assert (np.abs(result.s - exact) <= allowed).all(), "not the largest values"
    return True


def run_symmetric(seed):
    rng = np.random.default_rng(seed)
    size, dtype = int(np.exp(rng.uniform(0, np.log(400)))), rng.choice(["f4", "f8"])
    if rng.random() < 0.2:  # A graph, with repeated values, and pairs of them if it has two sides.
        A = np.triu(rng.random((size, size)) < rng.uniform(0, 4) / size) * 1.0
    else:
        values = (
            random_values(rng, size)
            * rng.choice([[1, 1], [1, -1], [-1, -1]])[rng.integers(2, size=size)]
        )
        Q = np.linalg.qr(rng.standard_normal((size, size))).Q
        A = Q * (values + rng.choice([0, 0, -0.5, 3])) @ Q.T * 10 ** rng.choice([0, 0, -20.0, 15])
    A = (A + A.T).astype(dtype)
    k = int(np.exp(rng.uniform(0, np.log(min(size, 40) + 1))))
    options = {
        "which": str(rng.choice(["largest", "smallest", "magnitude"])),
        "tol": [None, 0, 10 ** -rng.uniform(1, 12)][rng.choice(3, p=[0.7, 0.1, 0.2])],
        "max_passes": int(rng.integers(7, 40)) if rng.random() < 0.1 else None,
    }
    if rng.random() < 0.15:
        options["start"] = np.linalg.eigh(A.astype("f8")).eigenvectors[:, :: rng.choice([1, -1])]
        options["start"] = options["start"][:, rng.integers(min(3, size)) :][:, :k]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", topsvd.ConvergenceWarning)
        result = topsvd.eigh(LAYOUTS[rng.choice(list(LAYOUTS))](A), k, random_state=seed, **options)
    assert_eigenpairs(A, result, options["which"], options["tol"], options["max_passes"] is None)
    return result.converged


def run_sequence(seed):
    """Each call gets what the one before has left of a matrix with repeated values."""
    rng = np.random.default_rng(seed)
    size, dtype, k = int(rng.integers(70, 200)), rng.choice(["f4", "f8"]), int(rng.integers(1, 6))
    values = np.r_[np.ones(rng.integers(2, 20)), 0.9 * np.sort(rng.random(30))]
    store = LAYOUTS[rng.choice(list(LAYOUTS))]
    options = {"random_state": rng.choice([None, 0])}
    symmetric, method = rng.random() < 0.4, str(rng.choice(METHODS[:4]))
    A = planted(size + int(rng.integers(100)), size, values, seed)
    A = A.T @ A if symmetric else A
    for _ in range(3):
        A = ((A + A.T) / 2 if symmetric else A).astype(dtype)
        if symmetric:
            assert_eigenpairs(A, result := topsvd.eigh(store(A), k, **options))
            A = A - result.vectors * result.values @ result.vectors.T
        else:
            assert_contract(A, result := topsvd.svd(store(A), k, method=method, **options))
            A = A - result.reconstruct()
    return True


def run_completion(seed):
    """`missing="fit"` with other features: a converged model is the PCA of the table it fills."""
    rng = np.random.default_rng(seed)
    n, p, k = int(rng.integers(15, 150)), int(rng.integers(6, 30)), int(rng.integers(1, 5))
    X = rng.normal(size=(n, 3)) @ rng.normal(size=(3, p)) + rng.uniform(0.1, 1) * rng.normal(
        size=(n, p)
    )
    X = X * 10 ** (rng.choice([0, 1.5]) * rng.uniform(-1, 1, p)) + rng.normal(size=p)
    center, scale = bool(rng.random() < 0.8), [False, True, 10 ** rng.uniform(-1, 1, p)][seed % 3]
    if center and rng.random() < 0.3:
        X[:, -1] = rng.choice([0, 7, np.nan])
    X[rng.random(X.shape) < rng.uniform(0, 0.4)] = np.nan
    weights = rng.integers(1, 4, n) if rng.random() < 0.3 else None
    code = -99.9 if rng.random() < 0.3 else None
    given = LAYOUTS[rng.choice(["C", "F", "strided"])](
        X if code is None else np.nan_to_num(X, nan=code)
    )
    model = topsvd.PCA(k, center=center, scale=scale, missing="fit", missing_values=code)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", topsvd.ConvergenceWarning)
        model.set_params(svd_solver=str(rng.choice(METHODS))).fit(given, sample_weight=weights)
    if not model.converged_:
        return False
    covariance = model.get_covariance()
    for row, gaps in zip(X, np.isnan(X), strict=True):
        along = np.linalg.solve(covariance[~gaps][:, ~gaps], (row - model.mean_)[~gaps])
        row[gaps] = model.mean_[gaps] + covariance[gaps][:, ~gaps] @ along
    A, s, V = standardize(X, center, scale, weights), model.singular_values_, model.components_.T
    allowed = 2e-6 * s + 1e-9 * s[0]
    assert (np.abs(singular_values(A)[:k] - s) <= allowed).all(), "not the filled table's values"
    assert (np.linalg.norm(A.T @ (A @ V) / s - V * s, axis=0) <= allowed * s[0] / s).all(), (
        "residual"
    )
    scores = (X - model.mean_) / (1 if scale is False else model.scale_) @ V
    assert np.abs(model.transform(given) - scores).max() <= 1e-6 * s[0], "transform fills otherwise"
    return True


def run_covariates(seed):
    """The covariates explain from none of each column to nearly all of it."""
    rng = np.random.default_rng(seed)
    n, p, q = int(rng.integers(12, 300)), int(rng.integers(2, 150)), int(rng.integers(1, 6))
    dtype, layout = np.dtype(rng.choice(["f4", "f8"])), rng.choice(list(LAYOUTS)[:-1])
    X = planted(n, p, np.maximum(random_values(rng, min(n, p)), 1e-3), seed) * n**0.5
    if layout in ("csr", "csc"):
        X *= rng.random(X.shape) < rng.uniform(0.1, 1)
    C = rng.normal(size=(n, q))
    C[:, 0] = np.arange(n) % 3 == 0 if rng.random() < 0.5 else C[:, 0]
    strength = 10 ** rng.uniform(-1, 0.7 * dtype.itemsize if seed % 3 else 1.2 * dtype.itemsize)
    X += np.abs(X).max() * strength * C @ (rng.normal(size=(q, p)) * (rng.random(p) < rng.random()))
    C = (C + rng.choice([0, 0, 30]) * rng.normal(size=q)) * 10 ** rng.uniform(-6, 6, q)
    X = (X * 10 ** rng.choice([0, 0, 0, -3.0 * dtype.itemsize, 3.0 * dtype.itemsize])).astype(dtype)
    options = {
        "center": bool(rng.random() < 0.7),
        "scale": [False, True, 10 ** rng.uniform(-1, 1, p)][rng.integers(3)],
        "tol": [None, 0, 10 ** -rng.uniform(1, 12)][rng.choice(3, p=[0.7, 0.1, 0.2])],
        "energy": float(rng.uniform(0.1, 0.99)) if rng.random() < 0.1 else None,
        "covariates": C,
    }
    if missing := "mean" if rng.random() < 0.15 else None:
        X[rng.random(X.shape) < 0.05] = np.nan
    k = None if options["energy"] else int(rng.integers(1, min(n - q - 1, p, 12) + 1))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", topsvd.ConvergenceWarning)
        result = topsvd.svd(
            LAYOUTS[layout](X), k, method=str(rng.choice(METHODS)), missing=missing, **options
        )
    rounding_may_limit = (
        options["tol"] is not None or strength > 100 or result.s[-1] < 1e-4 * result.s[0]
    )
    assert_contract(X, result, must_converge=not rounding_may_limit, **options)
    return result.converged


def run_files(seed):
    """Parquet files, or some people and variants of PLINK files."""
    rng = np.random.default_rng(seed)
    X, center = random_matrix(rng), bool(rng.random() < 0.7)
    X = X.astype("f4") if X.dtype == np.float16 else X
    with tempfile.TemporaryDirectory() as folder:
        if seed % 100 < 50:
            scale, table = False, pa.table({"v": pa.array(list(X))})
            for i, part in enumerate(np.array_split(np.arange(len(X)), rng.integers(1, 4))):
                pq.write_table(table.take(part), f"{folder}/{i}.parquet", rng.integers(1, 500))
            opened = topsvd.open_parquet(folder)
        else:
            scale, calls = (
                "binomial",
                rng.choice([0, 0, 0, 1, 1, 2, -1], (len(X) + 1, X.shape[1] + 1)),
            )
            people, variants = (rng.random(size) < rng.uniform(0.3, 1.2) for size in calls.shape)
            people[0] = variants[0] = True
            parts = np.array_split(calls, rng.integers(1, 3), axis=1)
            paths = [write_bed(Path(folder, f"{i}.bed"), part) for i, part in enumerate(parts)]
            opened = topsvd.open_bed(paths, people=people, variants=variants)
            X = np.where(calls < 0, np.nan, calls).astype("f4")[people][:, variants]
        k, method = (
            int(rng.integers(1, min(*X.shape, 8) + 1)),
            str(rng.choice(["auto", *METHODS[2:]])),
        )
        result = topsvd.svd(opened, k, center=center, scale=scale, missing="mean", method=method)
    assert_contract(X, result, center, scale)
    return True


def special_runner(seed):
    runners = {49: run_plateau, 27: run_sequence, 17: run_completion, 37: run_completion}
    runners |= {7: run_covariates, 23: run_covariates, 47: run_covariates, 13: run_files}
    return run_symmetric if seed % 10 == 8 else runners.get(seed % 50)


def run_case(seed):
    return (special_runner(seed) or (lambda seed: judge(*random_case(seed))))(seed)


def describe(seed):
    if runner := special_runner(seed):
        return runner.__name__
    X, layout, k, options = random_case(seed)
    shown = {name: "given" if np.ndim(value) else value for name, value in options.items()}
    return f"{X.shape} {X.dtype} {layout} k={k} {shown}"


def main(count=20_000, first=0):
    failures = converged = 0
    for seed in range(first, first + count):
        try:
            converged += run_case(seed)
        except Exception as error:
            failures += 1
            print(seed, repr(error)[:100], describe(seed), flush=True)
    print(f"{count} cases: {converged} converged, {failures} failed")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
