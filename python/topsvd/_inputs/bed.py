"""PLINK 1's binary genotypes, as www.cog-genomics.org/plink/1.9/formats defines them."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from topsvd._native import Genotypes

_MAGIC = b"\x6c\x1b"
_VARIANT_MAJOR = b"\x01"
_HEADER_BYTES = 3


class BedFile:
    """A people-by-variants matrix of allele 1 counts, with missing calls. See `open_bed`.

    Attributes
    ----------
    shape : (people, variants)
    people, variants : lists of str
        The identifiers from the .fam and .bim files.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = bed = Path(path).absolute()
        with bed.open("rb") as file:
            header = file.read(_HEADER_BYTES)
        if len(header) < _HEADER_BYTES or not header.startswith(_MAGIC):
            raise ValueError(
                f"{bed} does not start with the magic number of a PLINK 1 .bed file; write one "
                "with plink --make-bed"
            )
        if header[2:] != _VARIANT_MAJOR:
            raise ValueError(
                f"{bed} is in sample-major order, or another that is not variant-major; rewrite "
                "it with plink --make-bed"
            )
        self.people = [fields[1].decode(errors="replace") for fields in _lines(bed, ".fam", 6)]
        self.variants = []
        digest = hashlib.sha256()
        for fields in _lines(bed, ".bim", 5):
            self.variants.append(fields[1].decode(errors="replace"))
            # The position in centimorgans is optional, and does not tell variants apart.
            digest.update(b" ".join([*fields[:2], *fields[-3:]]) + b"\n")
        self._digest = digest.hexdigest()
        self.shape = (len(self.people), len(self.variants))
        layout = (len(self.variants), -(-len(self.people) // 4))
        size, expected = bed.stat().st_size, _HEADER_BYTES + layout[0] * layout[1]
        if size != expected:
            raise ValueError(
                f"{bed} is {'truncated' if size < expected else 'too long'}: it has {size:,} "
                f"bytes, but the {self.shape[0]:,} people and {self.shape[1]:,} variants of its "
                f".fam and .bim take {expected:,}; copy all three files again"
            )
        codes = np.asarray(np.memmap(bed, np.uint8, "r", _HEADER_BYTES, layout))
        self._genotypes = Genotypes(codes, len(self.people))

    def __repr__(self) -> str:
        return f"<{self._path.name}: {self.shape[0]:,} people x {self.shape[1]:,} variants>"

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return BedFile, (self._path,)


def _lines(bed: Path, suffix: str, fewest_fields: int) -> Iterator[list[bytes]]:
    path = bed.with_suffix(suffix)
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing; {bed.name} needs its {suffix} file beside it")
    count = 0
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            fields = line.removeprefix(b"\xef\xbb\xbf").split()
            if 0 < len(fields) < fewest_fields:
                raise ValueError(
                    f"line {number} of {path} has {len(fields)} fields, not 6; it is damaged, or "
                    f"not a {suffix} file"
                )
            if fields:
                count += 1
                yield fields
    if count == 0:
        raise ValueError(f"{path} is empty; it needs a line for each entry of {bed.name}")


def open_bed(path: str | os.PathLike[str]) -> BedFile:
    """Map a PLINK 1 .bed file, with its .bim and .fam, for `svd`, `fit` and `transform`.

    It reads as a people-by-variants matrix of allele 1 counts, whose 2-bit codes are never
    unpacked whole. Missing calls need ``missing="mean"``. Results are float32.

    Raises
    ------
    FileNotFoundError
        If one of the three files is missing.
    ValueError
        If they are damaged or disagree, or the calls are in sample-major order.
    """
    return BedFile(path)
