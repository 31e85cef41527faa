"""Finds the principal components of a matrix in a file, or of a generated one.

A plain dense matrix is also timed beside numpy.linalg.svd.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from topsvd._command.demonstration import compare, generated
from topsvd._command.reading import read_matrix
from topsvd._config import show_config
from topsvd._inputs import open_matrix
from topsvd._request import METHODS, MISSING, choice

_WORDS = {"scale": ("deviation", "binomial"), "missing": MISSING}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m topsvd", description=__doc__)
    add = parser.add_argument
    add("file", nargs="?", type=Path, help=".npy, sparse .npz, Parquet or .bed; none generates one")
    add("--column", action="append", metavar="NAME", help="of Parquet, to read; it may be repeated")
    add("-k", type=int, help="the number of components (20)")
    add("--method", choices=METHODS, default="auto")
    add("--no-center", action="store_true", help="keep the column means")
    add("--scale", nargs="?", const="deviation", help="by 'deviation' (if alone) or 'binomial'")
    add("--missing", nargs="?", const="mean", help="fill gaps by 'mean' (if alone) or 'fit'")
    add("--missing-values", type=float, metavar="CODE", help="a value that means missing")
    add("--out", type=Path, metavar="FOLDER", help="write the scores and the model there")
    add("--no-numpy", action="store_true", help="skip the slow comparison")
    add("--rows", type=int, default=10_000, help="of the generated matrix")
    add("--columns", type=int, default=2_500, help="of the generated matrix")
    return parser


def _run(arguments: Any) -> None:
    for name, words in _WORDS.items():
        given = getattr(arguments, name)
        if given not in (None, *words) and arguments.file is None and Path(given).exists():
            arguments.file, given = Path(given), words[0]  # The flag stood alone before the file.
        setattr(arguments, name, given and choice(f"--{name}", given, words))
    show_config()
    file = arguments.file
    if file is None:
        X = generated(arguments.rows, arguments.columns)
    else:
        X = read_matrix(file, arguments.column)
    shape = open_matrix(X).shape
    arguments.k = min(20, *shape) if arguments.k is None else arguments.k
    extras = (arguments.scale, arguments.missing, arguments.missing_values, arguments.out)
    if isinstance(X, np.ndarray) and all(extra is None for extra in extras):
        compare(X, arguments)
    else:
        from topsvd._command.analysis import analyse

        analyse(X, arguments)


def main() -> None:
    parser = _parser()
    try:
        _run(parser.parse_args())
    except (ImportError, OSError, ValueError, TypeError, MemoryError) as error:
        message = str(error).replace("missing='mean'", "--missing mean")
        parser.exit(2, f"error: {message}\n")


if __name__ == "__main__":
    main()
