"""Runs every benchmark, and writes docs/benchmarks.md and its figures from the results."""

import argparse
import os
import string
import subprocess
import sys
from pathlib import Path

from charts import draw_everyday, draw_speed_ups, draw_time_against_accuracy
from results import Results
from tables import all_tables
from workloads import FULL

HERE = Path(__file__).resolve().parent
DOCS = HERE.parent / "docs"
SAVED = HERE.parent / ".benchmarks"
BEST, AVX2, BLAS = SAVED / "best", SAVED / "avx2", SAVED / "blas"


def run_pytest(folder: Path, keyword: str, **variables: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    output = folder / f"{len(list(folder.iterdir())):02}.json"
    options = ["--full", "-k", keyword, "--benchmark-quiet", f"--benchmark-json={output}"]
    command = [sys.executable, "-m", "pytest", str(HERE), *options]
    subprocess.run(command, env=os.environ | variables, check=True)


def measure() -> None:
    """Each part has a process to itself, so that what one keeps in memory cannot crowd the next."""
    for old in SAVED.glob("*/*.json"):
        old.unlink()
    for name in FULL:
        run_pytest(BEST, f"test_fit[{name}-")
    for file in sorted(HERE.glob("test_*.py")):
        if file.name != "test_peers.py":
            run_pytest(BEST, file.name)
    run_pytest(BLAS, "test_everyday.py", TOPSVD_ISA="blas")
    if Results(BEST).machine["topsvd"]["instruction set"].startswith("avx512"):
        run_pytest(AVX2, "test_roofline.py", TOPSVD_ISA="avx2", OPENBLAS_CORETYPE="Haswell")


def publish() -> None:
    levels = [Results(folder) for folder in (BEST, AVX2) if any(folder.glob("*.json"))]
    template = string.Template((HERE / "page.md").read_text())
    (DOCS / "benchmarks.md").write_text(template.substitute(all_tables(levels, Results(BLAS))))
    draw_speed_ups(levels[0], DOCS / "images" / "speed-ups.png")
    draw_everyday(levels[0], DOCS / "images" / "everyday.png")
    draw_time_against_accuracy(levels[0], DOCS / "images" / "time-against-accuracy.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reuse", action="store_true", help="use the last run's results")
    if not parser.parse_args().reuse:
        measure()
    publish()
