"""An .npz of arrays, read with care: NumPy's own reader skips checksums and believes sizes."""

import io
import math
import os
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np

from topsvd._native import Array, core

_BEST_DEFLATE_RATIO = 1032
_LONGEST_NPY_HEADER = 10_000


Place: TypeAlias = str | os.PathLike[str] | IO[bytes]


@contextmanager
def opened(place: Place) -> Iterator[IO[bytes]]:
    """A path or a binary file, as a file that can seek. A file is read from where it stands."""
    if isinstance(place, str | os.PathLike):
        with Path(place).open("rb") as file:
            yield file
    else:
        yield io.BytesIO(_binary(place, "read").read())


def _binary(file: Any, method: str) -> Any:
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise TypeError(
            f"a {type(file).__name__} is neither a path nor a binary file; give a path, or a file "
            f"that was opened with mode '{method[0]}b'"
        )
    return file


def write(path: Place, arrays: dict[str, Any]) -> None:
    """A path is replaced atomically."""
    if not isinstance(path, str | os.PathLike):
        np.savez(buffer := io.BytesIO(), **arrays)
        _binary(path, "write").write(buffer.getvalue())
        return
    target = Path(path).resolve()
    partial = target.with_name(f".topsvd-{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


class Archive:
    def __init__(self, file: IO[bytes]) -> None:
        self._size = file.seek(0, os.SEEK_END)
        self._zip = zipfile.ZipFile(file)

    def read(self, name: str, most_bytes: float) -> Array:
        member = self._zip.getinfo(f"{name}.npy")
        ratio = 1 if member.compress_type == zipfile.ZIP_STORED else _BEST_DEFLATE_RATIO
        room = min(most_bytes + _LONGEST_NPY_HEADER, ratio * self._size, core.memory_limit() / 2)
        if member.file_size > room or member.compress_size > self._size:
            raise ValueError(f"{name} claims {member.file_size:,} bytes, more than it can have")
        with self._zip.open(member) as stream:
            raw = stream.read(member.file_size + 1)  # Reaching its end checks its CRC.
        data = io.BytesIO(raw)
        version = np.lib.format.read_magic(data)
        header = {1: np.lib.format.read_array_header_1_0, 2: np.lib.format.read_array_header_2_0}
        shape, fortran_order, dtype = header[version[0]](data)
        if (
            dtype.kind not in "biufSU"
            or math.prod(shape) * dtype.itemsize != len(raw) - data.tell()
        ):
            raise ValueError(f"{name} does not hold the {shape} of {dtype} that it declares")
        flat = np.frombuffer(raw, dtype, offset=data.tell())
        array = flat.reshape(shape, order="F" if fortran_order else "C")
        return array.astype(dtype.newbyteorder("="))
