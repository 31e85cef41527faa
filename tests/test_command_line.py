import io

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import topsvd
from plink import populations, write_bed
from topsvd.__main__ import main


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["topsvd", *map(str, arguments)])
        main()
        return capsys.readouterr().out

    return run


def test_a_generated_matrix(run):
    shown = run("--rows", 300, "--columns", 80)
    for part in ("instruction set", "BLAS", "threads", "300 x 80", "numpy.linalg.svd", "speed-up"):
        assert part in shown


def test_a_file(run, table, tmp_path):
    np.save(tmp_path / "x.npy", table)
    lines = run(tmp_path / "x.npy", "-k", 3).splitlines()
    assert "300 x 40 float64, k=3, centred" in lines
    ours = next(line for line in lines if line.endswith(", converged"))
    assert float(ours.split()[2]) < 1e-6


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.bed"])
def test_a_job_writes_scores_and_a_model(run, tmp_path, name):
    dosages, path = populations(60, 200), tmp_path / name
    X = np.where(dosages < 0, np.nan, dosages)
    np.save(tmp_path / "x.npy", X)
    sp.save_npz(tmp_path / "x.npz", sp.coo_array(X))
    write_bed(tmp_path / "x.bed", dosages)
    assert "PC2" in run("--missing", path, "-k", 2, "--scale", "binomial", "--out", tmp_path / "o")
    expected = topsvd.PCA(2, scale="binomial", missing="mean").fit_transform(X)
    assert_allclose(np.load(tmp_path / "o/scores.npy"), expected, atol=1e-2)
    assert_allclose(topsvd.load(tmp_path / "o/model.npz").transform(X), expected, atol=1e-2)


def saved(save, *arrays):
    save(buffer := io.BytesIO(), *arrays)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"1,2,3\n4,5,6\n", "pandas.read_csv"),
        (b"", "empty"),
        (saved(np.save, np.ones((9, 9)))[:-5], "damaged"),
        (saved(np.save, np.ones((9, 9))).replace(b"(9, 9)", b"(9, 9("), "damaged"),
        (saved(np.savez, np.ones((9, 9))), "holds no matrix"),
        (saved(np.save, np.ones(9)), "2D array"),
        (saved(np.save, np.full((9, 9), np.nan)), "--missing mean"),
    ],
)
def test_a_bad_file_gets_a_message(run, tmp_path, capsys, content, message):
    (tmp_path / "x.npy").write_bytes(content)
    with pytest.raises(SystemExit, match="2"):
        run(tmp_path / "x.npy")
    assert message in capsys.readouterr().err
