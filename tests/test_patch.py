"""`topsvd.patch`, from outside. `.ci/run` also runs the originals' own tests under it."""

import logging
import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as sla
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import svds
from sklearn import decomposition
from sklearn.base import clone

import topsvd
from contract import planted
from topsvd import _patch


@pytest.fixture(autouse=True)
def _unpatched_afterwards():
    yield
    topsvd.unpatch()


@pytest.fixture
def routes(caplog, own_log):
    caplog.set_level(logging.INFO, "topsvd")
    return own_log


@pytest.fixture
def X():
    return planted(700, 260, np.arange(1.0, 201) ** -0.7) + 0.01


def places():
    return [svds, sla.svds, sla.eigsh, decomposition.PCA._fit_full, decomposition._kernel_pca.eigh]


def test_nesting_and_errors_leave_nothing_behind():
    before = places()
    with pytest.raises(KeyError), topsvd.patch():  # noqa: PT012
        during = places()
        with topsvd.patch():
            assert places() == during
        assert places() == during
        raise KeyError
    assert not set(during) & set(before)
    assert places() == before


@pytest.mark.parametrize(
    "model",
    [
        decomposition.PCA(7, svd_solver="full"),
        decomposition.PCA(0.6),
        decomposition.PCA(7, svd_solver="arpack", whiten=True),
        decomposition.PCA(7, svd_solver="covariance_eigh"),
        decomposition.TruncatedSVD(7, algorithm="arpack"),
        decomposition.KernelPCA(12),
        decomposition.KernelPCA(4, eigen_solver="arpack"),
    ],
    ids=str,
)
def test_an_exact_solver_stays_exact(X, model, routes):
    expected = clone(model).fit(X)
    with topsvd.patch():
        found = clone(model)
        scores = found.fit_transform(X)
    assert routes()[0].endswith("solved by topsvd")
    assert b"topsvd" not in pickle.dumps(found)
    assert vars(found).keys() == vars(expected).keys()
    assert_allclose(scores, expected.transform(X), atol=1e-10)
    for name in ("explained_variance_ratio_", "noise_variance_", "eigenvalues_", "mean_"):
        assert_allclose(getattr(found, name, 0), getattr(expected, name, 0), rtol=1e-10)


@pytest.mark.parametrize(
    "model",
    [decomposition.PCA(20, svd_solver="randomized"), decomposition.TruncatedSVD(20)],
    ids=str,
)
def test_an_unchecked_solver_becomes_accurate(X, model):
    A = X - X.mean(axis=0) * isinstance(model, decomposition.PCA)
    with topsvd.patch():
        assert_allclose(clone(model).fit(X).singular_values_, np.linalg.svd(A).S[:20], rtol=1e-9)


def test_what_is_not_served_gets_the_originals_answer_or_error(X, routes):
    options = {"k": 3, "which": "SM", "v0": np.ones(30), "return_singular_vectors": False}
    expected = sla.svds(X[:40, :30], **options)
    with topsvd.patch():
        assert_array_equal(sla.svds(X[:40, :30], **options), expected)
        with pytest.raises(ValueError, match="`k` must be"):
            sla.svds(X, 0)
    assert [route.partition(":")[0] for route in routes()] == ["svds goes to the original"] * 2


def test_a_randomized_block_that_spans_the_matrix_stays_exact(rng):
    X = rng.normal(size=(900, 90))
    with topsvd.patch():
        found = decomposition.PCA(1, svd_solver="randomized", n_oversamples=89).fit(X)
    assert_allclose(found.components_, decomposition.PCA(1).fit(X).components_, atol=1e-12)


def test_an_unconverged_answer_is_never_returned(X, routes, monkeypatch):
    def capped(A, k, **_):
        return topsvd.svd(A, k, method="krylov", max_passes=4)

    monkeypatch.setattr("topsvd.compat.svds", capped)
    with topsvd.patch():
        assert_allclose(sla.svds(X, 9)[1][::-1], np.linalg.svd(X).S[:9], rtol=1e-12)
    assert "goes to the original" in routes()[0]


def test_an_unknown_signature_is_left_alone_with_one_warning(monkeypatch, recwarn):
    def changed(self, X): ...

    monkeypatch.setattr(decomposition.PCA, "_fit_full", changed)
    monkeypatch.setattr(_patch, "_WARNED", set())
    for _ in range(2):
        with topsvd.patch():
            assert decomposition.PCA._fit_full is changed
    assert ["_fit_full" in str(warning.message) for warning in recwarn] == [True]


def test_run_behaves_as_python_does(tmp_path):
    (tmp_path / "beside.py").write_text("from scipy.sparse.linalg import svds")
    (tmp_path / "job.py").write_text(
        "import sys, beside\n"
        "print(__name__, sys.argv[1:], 'topsvd' in beside.svds.__code__.co_filename)\n"
        "sys.exit(3)"
    )
    for words, folder in (([str(tmp_path / "job.py")], tmp_path.parent), (["-m", "job"], tmp_path)):
        command = [sys.executable, "-m", "topsvd.run", *words, "-h", "a b"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert (done.stdout, done.returncode) == ("__main__ ['-h', 'a b'] True\n", 3)


@pytest.mark.parametrize("vectors", [True, False])
@pytest.mark.parametrize(
    "options", [{"which": which} for which in ("LM", "LA", "SA", "SM")] + [{"sigma": 0.4}], ids=str
)
def test_eigsh_gives_scipys_order(rng, options, vectors):
    A = sp.csr_array(rng.normal(size=(50, 50)))
    found, expected = (
        eigsh(A + A.T, 5, return_eigenvectors=vectors, **options)
        for eigsh in (topsvd.compat.eigsh, sla.eigsh)
    )
    assert_allclose(*((found[0], expected[0]) if vectors else (found, expected)), atol=1e-11)


def test_eigsh_names_what_it_lacks():
    with pytest.raises(ValueError, match=r"^M is not offered"):
        topsvd.compat.eigsh(np.eye(9), 2, M=np.eye(9))


def test_svds_takes_scipys_kinds_of_seed(X):
    for seed in (np.random.SeedSequence(1), np.random.PCG64(1), [1, 2]):
        assert_allclose(topsvd.compat.svds(X, 1, rng=seed)[1], np.linalg.norm(X, 2))
