"""Opens the file that the command line names, by what it holds."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from topsvd._inputs.bed import open_bed
from topsvd._inputs.parquet import open_parquet

_FORMATS = "give a file from numpy.save or scipy.sparse.save_npz, Parquet, or a PLINK .bed file"


def read_matrix(path: Path, columns: list[str] | None) -> Any:
    if path.is_dir():
        return open_parquet(path, columns)
    if not path.exists() and Path(f"{path}.bed").exists():
        path = Path(f"{path}.bed")
    with path.open("rb") as file:
        head = file.read(1024)
    if head.startswith(b"PAR1"):
        return open_parquet(path, columns)
    if columns is not None:
        raise ValueError(f"--column chooses among Parquet's columns, but {path} is not Parquet")
    if path.suffix == ".bed":
        return open_bed(path)
    if head.startswith(np.lib.format.MAGIC_PREFIX) or zipfile.is_zipfile(path):
        try:
            return sp.load_npz(path) if head.startswith(b"PK") else np.load(path, mmap_mode="r")
        except Exception as error:  # Damage can surface as nearly any kind of error.
            raise ValueError(
                f"{path} is damaged, or holds no matrix ({repr(error)[:200]}); {_FORMATS}"
            ) from error
    if head and b"\0" not in head:
        separator = ", sep='\\t'" if b"\t" in head else ""
        raise ValueError(
            f"{path} is text, and topsvd does not parse text tables; convert it first:\n"
            f"    numpy.save('table.npy', pandas.read_csv({str(path)!r}{separator})"
            ".select_dtypes('number'))"
        )
    raise ValueError(f"{path} is empty, or in a format that topsvd does not read; {_FORMATS}")
