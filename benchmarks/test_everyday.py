"""What people type after changing one import, beside scikit-learn's exact solvers."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import decomposition

import topsvd
from contenders import default_tol
from workloads import generated


def survey(rows, columns, dtype):
    """Questions with five answers each, as dummy columns, so a fifth of the values are zero."""
    answers = np.random.default_rng(0).integers(5, size=(rows, columns // 5))
    return np.eye(5, dtype=dtype)[answers].reshape(rows, -1)


def measurements(rows, columns, dtype):
    """Columns in units up to 100,000 times apart, and one that never changes."""
    return generated(rows, columns, dtype) * np.r_[0, np.geomspace(1, 1e5, columns - 1)].astype(
        dtype
    )


def groups(rows, columns, dtype):
    """Three groups in noise, so all but two values are nearly equal."""
    rng = np.random.default_rng(0)
    centres = 4 * rng.standard_normal((3, columns), dtype)
    return rng.standard_normal((rows, columns), dtype) + centres[np.arange(rows) % 3]


def mixtures(rows, columns, dtype):
    """Exactly of rank 25."""
    rng = np.random.default_rng(0)
    return rng.random((rows, 25), dtype) @ rng.random((25, columns), dtype)


def curves(rows, columns, dtype, noise=1e-3):
    """Three peaks that vary in height and place."""
    rng = np.random.default_rng(0)
    X = noise * rng.standard_normal((rows, columns))
    for middle in (0.2, 0.5, 0.7):
        distances = np.linspace(0, 1, columns) - rng.normal(middle, 0.01, (rows, 1))
        X += rng.random((rows, 1)) * np.exp(-((distances / 0.05) ** 2))
    return X.astype(dtype)


def smooth(rows, columns, dtype):
    return curves(rows, columns, dtype, noise=0)


STORES = {"": np.asarray, " frame": pd.DataFrame, " Fortran": np.asfortranarray}
# A maker, its rows, columns and dtype, a store, n_components, and the method called.
CALLS = [
    (generated, 200, 8, "f8", " frame", 2, "fit_transform"),
    (generated, 600, 30, "f8", "", None, "fit"),
    (generated, 5_000, 100, "f4", "", 0.9, "fit_transform"),
    (generated, 1_200, 900, "f8", "", None, "fit"),
    (generated, 700, 700, "f4", "", None, "fit_transform"),
    (generated, 120, 15_000, "f8", "", None, "fit_transform"),
    (generated, 500, 8_000, "f4", "", 0.9, "fit"),
    (generated, 40_000, 600, "f4", "", 0.95, "fit_transform"),
    (generated, 40_000, 600, "f8", " frame", 100, "fit"),
    (generated, 4_000, 1_200, "f4", "", 256, "fit"),
    (generated, 500_000, 16, "f8", "", 3, "fit_transform"),
    (survey, 80_000, 150, "f4", "", None, "fit"),
    (survey, 20_000, 300, "f8", " frame", 0.8, "fit_transform"),
    (measurements, 60_000, 120, "f8", "", None, "fit"),
    (measurements, 60_000, 120, "f4", " frame", 40, "fit_transform"),
    (measurements, 3_000, 400, "f8", "", 0.99, "fit"),
    (groups, 60_000, 400, "f4", " Fortran", 10, "fit"),
    (groups, 3_000, 2_000, "f8", "", 10, "fit_transform"),
    (mixtures, 2_500, 1_500, "f8", "", 100, "fit"),
    (mixtures, 30_000, 250, "f4", "", None, "fit"),
    (curves, 20_000, 300, "f4", "", 10, "fit_transform"),
    (curves, 20_000, 300, "f4", "", None, "fit"),
    (smooth, 20_000, 300, "f8", "", None, "fit"),
]


def name_of(call):
    make, rows, columns, dtype, store, count, method = call
    data = f"{make.__name__} {rows:,} x {columns:,} {np.dtype(dtype)}{store}"
    return f"PCA({count or ''}).{method}: {data}"


@pytest.mark.benchmark(group="everyday")
@pytest.mark.parametrize("call", CALLS, ids=name_of)
def test_everyday(duel, call):
    make, rows, columns, dtype, store, count, method = call
    array = make(rows, columns, dtype)
    X, model = STORES[store](array), topsvd.PCA(count)
    # Its randomized solver checks nothing, so where it would choose that, its exact ones race.
    unchecked = decomposition.PCA(count).fit(X)._fit_svd_solver == "randomized"
    rivals = {
        f"scikit-learn, {solver}": partial(
            getattr(decomposition.PCA(count, svd_solver=solver), method), X
        )
        for solver in (("arpack", "covariance_eigh") if unchecked else ("auto",))
    }
    duel(name_of(call), partial(getattr(model, method), X), rivals)
    exact = np.linalg.svd(array - array.mean(axis=0, dtype="f8"), compute_uv=False)
    allowed = default_tol(array) * exact + 100 * np.finfo(dtype).eps * exact[0]
    kept = model.n_components_
    assert model.converged_
    assert (np.abs(model.singular_values_ - exact[:kept]) <= allowed[:kept]).all()
