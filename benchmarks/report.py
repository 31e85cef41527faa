"""Runs every benchmark, and writes docs/benchmarks.md and its figures from the results."""

import argparse
import os
import string
import subprocess
import sys
from pathlib import Path

from charts import draw_speed_ups, draw_time_against_accuracy
from results import Results
from tables import all_tables

HERE = Path(__file__).resolve().parent
DOCS = HERE.parent / "docs"
SAVED = HERE.parent / ".benchmarks"
BEST, AVX2 = SAVED / "best.json", SAVED / "avx2.json"


def run_pytest(target: Path, output: Path, **variables: str) -> None:
    options = ["--full", "--benchmark-quiet", f"--benchmark-json={output}"]
    command = [sys.executable, "-m", "pytest", str(target), *options]
    subprocess.run(command, env=os.environ | variables, check=True)


def measure() -> None:
    SAVED.mkdir(exist_ok=True)
    AVX2.unlink(missing_ok=True)
    run_pytest(HERE, BEST)
    if Results(BEST).machine["topsvd"]["instruction set"].startswith("avx512"):
        run_pytest(HERE / "test_roofline.py", AVX2, TOPSVD_ISA="avx2", OPENBLAS_CORETYPE="Haswell")


def publish() -> None:
    levels = [Results(path) for path in (BEST, AVX2) if path.exists()]
    template = string.Template((HERE / "page.md").read_text())
    (DOCS / "benchmarks.md").write_text(template.substitute(all_tables(levels)))
    draw_speed_ups(levels[0], DOCS / "speed-ups.png")
    draw_time_against_accuracy(levels[0], DOCS / "time-against-accuracy.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reuse", action="store_true", help="use the last run's results")
    if not parser.parse_args().reuse:
        measure()
    publish()
