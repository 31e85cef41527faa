"""Parquet files as one matrix, which is read a batch of rows at a time."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from topsvd._inputs.arrays import check_shape
from topsvd._inputs.blocks import BLOCK_BYTES, Blocked, FirstBlock
from topsvd._inputs.frames import side_by_side
from topsvd._inputs.vectors import (
    arrow_entry_type,
    arrow_numbers,
    entry_names,
    is_arrow_number,
    read_vectors,
)
from topsvd._native import FLOAT64, Array

_READ_BUFFER_BYTES = 1 << 20
"""Without a buffer, pyarrow reads a whole row group at once, and one may hold gigabytes."""


class ParquetTable:
    """The numbers in some columns of Parquet files. See `open_parquet`.

    Attributes
    ----------
    shape : (rows, features)
    dtype : dtype
    files : list of paths, in the order of their rows
    columns : list of str
    """

    def __init__(self, path: Any, columns: Any = None) -> None:
        self.files = _files_of(path)
        footers = [_footer(file) for file in self.files]
        self._row_counts = [rows for _, rows in footers]
        schema = footers[0][0]
        self.columns = _chosen(schema, columns, self.files[0])
        self._types = _column_types(schema, self.columns, self.files[0])
        for file, (other, _) in zip(self.files[1:], footers[1:], strict=True):
            if columns is None and (extra := set(_chosen(other, None, file)) - set(self.columns)):
                raise ValueError(
                    f"{file} has a column {min(extra)!r} that {self.files[0].name} lacks; name the "
                    "columns to read with columns="
                )
            self._require_same_types(_column_types(other, self.columns, file), file)
        self._widths = [
            None if is_scalar else self._width_of(name, schema.field(name).type)
            for name, (is_scalar, _) in zip(self.columns, self._types, strict=True)
        ]
        self.shape = (sum(self._row_counts), sum(width or 1 for width in self._widths))
        check_shape(self.shape)
        # Integers may turn out to have nulls, which only a float can hold.
        self.dtype = np.result_type(*{_float_for(kind) for _, kind in self._types})

    def _require_same_types(self, types: list[tuple[bool, Any]], file: Path) -> None:
        for name, own, other in zip(self.columns, self._types, types, strict=True):
            if own != other:
                first, later = (
                    f"{'' if one else 'vectors of '}{kind}" for one, kind in (own, other)
                )
                raise ValueError(
                    f"column {name!r} holds {later} in {file}, but {first} in "
                    f"{self.files[0].name}; write all the files with one schema"
                )

    def _width_of(self, name: str, kind: Any) -> int:
        """Where the type does not say, the first vectors that are not null do."""
        if size := getattr(getattr(kind, "storage_type", kind), "list_size", 0):
            return int(size)
        for file, first, batch in self._batches([name], 64):
            if batch.column(0).null_count < len(batch):
                vectors = read_vectors(batch.column(0), f"column {name!r} of {file}", first)
                return 0 if vectors is None else vectors.shape[1]
        raise ValueError(f"column {name!r} of {self.files[0]} holds no vectors; leave it out")

    @property
    def _names(self) -> list[str] | None:
        if len(self.columns) == 1 and self._widths[0] is not None:
            return None
        pairs = zip(self.columns, self._widths, strict=True)
        return list(chain(*([n] if width is None else entry_names(n, width) for n, width in pairs)))

    def _batches(self, columns: list[str], rows: int) -> Iterator[tuple[Path, int, Any]]:
        """Each with its file, and the index there of its first row."""
        for file, count in zip(self.files, self._row_counts, strict=True):
            with _opened(file) as reader:
                if reader.metadata.num_rows != count:
                    raise ValueError(f"{file} has changed since it was opened; open it again")
                first = 0
                for batch in reader.iter_batches(rows, columns=columns):
                    yield file, first, batch
                    first += len(batch)

    def _blocks(self, code: Any) -> Iterator[tuple[int, Array]]:
        # While it decodes a batch, pyarrow holds several times its size.
        rows, done = max(1, BLOCK_BYTES // 2 // (self.shape[1] * self.dtype.itemsize)), 0
        for file, first, batch in self._batches(self.columns, rows):
            parts: list[Any] = [
                arrow_numbers(_decoded(batch.column(name)))
                if width is None
                else read_vectors(batch.column(name), f"column {name!r} of {file}", first, width)
                for name, width in zip(self.columns, self._widths, strict=True)
            ]
            block = side_by_side(parts, self.columns, len(batch), code).values
            yield done, block.astype(self.dtype, copy=False)
            done += len(batch)

    def _locate(self, row: int) -> str:
        ends = np.cumsum(self._row_counts)
        place = int(np.searchsorted(ends, row, side="right"))
        return f"row {row - ends[place] + self._row_counts[place]} of {self.files[place]}"

    def __repr__(self) -> str:
        files = self.files[0].name if len(self.files) == 1 else f"{len(self.files)} Parquet files"
        return f"<{files}: {self.shape[0]:,} rows x {self.shape[1]:,} features, {self.dtype}>"


class ParquetRows(Blocked):
    lines_are_rows = True

    def __init__(self, table: ParquetTable, code: Any) -> None:
        self._table, self._code = table, code
        self.shape, self.names = table.shape, table._names
        self._begun: Iterator[tuple[int, Array]] | None = None

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._table.dtype

    def first_block(self) -> FirstBlock:
        rest = self._table._blocks(self._code)
        first = next(rest)
        self._begun = chain([first], rest)  # The first pass would read that block again.
        return FirstBlock.of(first[1], False)

    def blocks(self, transposed: bool) -> Iterator[tuple[int, Any]]:
        if transposed:
            return self._bands_of_columns()
        begun, self._begun = self._begun, None
        return begun or self._table._blocks(self._code)

    def _bands_of_columns(self) -> Iterator[tuple[int, Array]]:
        """Each band takes a read of all the files, so the plan rarely asks for this."""
        step = max(1, 4 * BLOCK_BYTES // (self.shape[0] * self.dtype.itemsize))
        for first in range(0, self.shape[1], step):
            parts = [block[:, first : first + step].copy() for _, block in self.blocks(False)]
            yield first, np.concatenate(parts)

    def explain(self, error: ValueError) -> None:
        super().explain(error)
        if (row := getattr(error, "row", None)) is not None:
            column = "" if self.names else f"column {self._table.columns[0]!r}, "
            error.args = (f"{error} (that is {column}{self._table._locate(row)})",)


def _files_of(path: Any) -> list[Path]:
    if not isinstance(path, str | os.PathLike):
        if not isinstance(path, Iterable) or not (files := list(chain(*map(_files_of, path)))):
            raise ValueError("path must be a Parquet file, a folder of them or a list of them")
        return files
    path = Path(path).absolute()
    if not path.is_dir():
        return [path]
    # Writers keep their own files beside the data, under names that start with "_" or ".".
    files = [
        file
        for file in path.rglob("*")
        if file.is_file() and not any(part[0] in "_." for part in file.relative_to(path).parts)
    ]
    files = [f for f in files if f.suffix.lower() in (".parquet", ".parq", ".pq")] or files
    if not files:
        raise ValueError(f"the folder {path} holds no files; name one that holds Parquet files")
    return sorted(files, key=_with_numbers_by_value)


def _with_numbers_by_value(file: Path) -> list[Any]:
    """Puts part.2 before part.10, as Dask wrote them."""
    parts = re.split(r"([0-9]+)", file.as_posix())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]


@contextmanager
def _opened(file: Path) -> Iterator[Any]:
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError as error:
        raise ImportError("open_parquet needs pyarrow; install topsvd's 'parquet' extra") from error
    try:
        with closing(
            pq.ParquetFile(file, buffer_size=_READ_BUFFER_BYTES, pre_buffer=False)
        ) as reader:
            yield reader
    except (FileNotFoundError, PermissionError, MemoryError):
        raise
    except (pa.ArrowException, OSError) as error:
        raise ValueError(
            f"{file} is truncated or damaged, or is not a Parquet file ({str(error)[:200]}); copy "
            "it again, or leave it out"
        ) from error


def _footer(file: Path) -> tuple[Any, int]:
    with _opened(file) as reader:
        return reader.schema_arrow, reader.metadata.num_rows


def _chosen(schema: Any, columns: Any, file: Path) -> list[str]:
    if columns is None:
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        names = [name for name in schema.names if name not in index]
    else:
        names = [columns] if isinstance(columns, str) else list(columns)
    if not all(isinstance(name, str) for name in names):
        raise ValueError(f"columns must be names, from among {schema.names[:20]}")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"column {repeated[0]!r} of {file} is named twice; read each column once")
    return names


def _column_types(schema: Any, columns: list[str], file: Path) -> list[tuple[bool, Any]]:
    """For each column, whether it holds single numbers, and the type of its numbers."""
    types = []
    for name in columns:
        if schema.get_field_index(name) < 0:
            raise ValueError(
                f"{file} lacks a column {name!r}, or has two; choose from {schema.names[:20]}"
            )
        kind = schema.field(name).type
        entry_type = arrow_entry_type(kind)
        number = entry_type or (kind.value_type if hasattr(kind, "index_type") else kind)
        if not is_arrow_number(number):
            raise ValueError(
                f"column {name!r} of {file} has type {kind}, which is not a real number or a "
                "vector of them; name the columns to read with columns="
            )
        types.append((entry_type is None, number))
    return types


def _decoded(column: Any) -> Any:
    return column.cast(column.type.value_type) if hasattr(column.type, "index_type") else column


def _float_for(kind: Any) -> np.dtype[Any]:
    return np.dtype({"halffloat": "f2", "float": "f4"}.get(str(kind), FLOAT64))


def open_parquet(path: Any, columns: Any = None) -> ParquetTable:
    """Open Parquet files as one matrix, for `svd`, `fit` and `transform`.

    The files are read a batch of rows at a time, so they may be far larger than memory. Nulls are
    missing entries. It needs the `parquet` extra, which installs pyarrow.

    Parameters
    ----------
    path : path or list of paths
        Files, or folders of them. A folder's files are taken in the order of their names, where
        "part-2" comes before "part-10".
    columns : str or list of str
        Columns of numbers, or of vectors of numbers. None is all but a pandas index.

    Raises
    ------
    ValueError
        If a column does not hold numbers, the files' schemas differ, or a file is damaged.
    """
    return ParquetTable(path, columns)
