import numpy as np
import pytest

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


def test_a_file_that_is_not_a_matrix(run, tmp_path, capsys):
    (tmp_path / "x.npy").write_text("1,2,3\n4,5,6\n")
    with pytest.raises(SystemExit):
        run(tmp_path / "x.npy")
    assert "numpy.save" in capsys.readouterr().err
