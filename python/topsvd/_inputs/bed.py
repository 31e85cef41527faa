"""PLINK 1's binary genotypes, as www.cog-genomics.org/plink/1.9/formats defines them."""

import hashlib
import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from topsvd._inputs.plink_text import Variant, read_people, read_variants
from topsvd._native import Array, Genotypes, core

_MAGIC = b"\x6c\x1b"
_VARIANT_MAJOR = b"\x01"
_HEADER_BYTES = 3
_VARIANTS_SAMPLED = 200
_OTHER_NAMES = {"M": "MT", "PAR1": "XY", "PAR2": "XY"}
_HUMAN_NUMBERS = {"23": "X", "24": "Y", "25": "XY", "26": "MT"}


class BedFile:
    """A people-by-variants matrix of allele 1 counts, with missing calls. See `open_bed`.

    Attributes
    ----------
    shape : (people, variants)
    people, variants : lists of str
        The identifiers from the .fam and .bim files, without the variants that are left out.
    """

    def __init__(self, path: str | os.PathLike[str], chromosomes: Any = None) -> None:
        self._path = bed = Path(path).absolute()
        self._chromosomes = chromosomes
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
        self.people, listed = read_people(bed), read_variants(bed)
        self._layout = (len(listed), -(-len(self.people) // 4))
        self._check_size()
        self._check_padding()
        self._kept = np.flatnonzero(_are_wanted(listed, chromosomes, bed))
        kept = [listed[j] for j in self._kept.tolist()]
        self.variants = [variant.name for variant in kept]
        self.shape = (len(self.people), len(kept))
        # Saved models hold this digest, so its text must stay as it is.
        lines = (f"{c} {name} {position} {a} {b}\n" for c, name, position, (a, b) in kept)
        self._digest = hashlib.sha256("".join(lines).encode()).hexdigest()

    def _check_size(self) -> None:
        size, expected = self._path.stat().st_size, _HEADER_BYTES + int(np.prod(self._layout))
        if size != expected:
            raise ValueError(
                f"{self._path} is {'truncated' if size < expected else 'too long'}: it has "
                f"{size:,} bytes, but the {len(self.people):,} people and {self._layout[0]:,} "
                f"variants of its .fam and .bim take {expected:,}; copy all three files again"
            )

    def _check_padding(self) -> None:
        """The size shows the number of people only to within 4, but padding never varies."""
        variants, width = self._layout
        with self._path.open("rb", buffering=0) as file:
            last_bytes = bytearray()
            for variant in range(0, variants, -(-variants // _VARIANTS_SAMPLED)):
                file.seek(_HEADER_BYTES + (variant + 1) * width - 1)
                last_bytes += file.read(1)
        codes = np.frombuffer(last_bytes, np.uint8)[:, None] >> np.arange(0, 8, 2) & 3
        listed = len(self.people) - 4 * (width - 1)
        unlisted = (codes[:, listed:] != codes[0, listed:]).any()
        # Zero bits read as two copies of allele 1, which nobody has at so many variants.
        mixed = np.count_nonzero(codes[:, 0]) >= _VARIANTS_SAMPLED // 4
        if unlisted or (mixed and not codes[:, listed - 1].any()):
            raise ValueError(
                f"{self._path.with_suffix('.fam')} lists {len(self.people):,} people, but "
                f"{self._path.name} has calls for {'more' if unlisted else 'fewer'}; use the .fam "
                "file that was written with it, with one line for each person"
            )

    def _genotypes(self) -> Genotypes:
        self._check_size()
        return self._calls

    @cached_property
    def _calls(self) -> Genotypes:
        """A mapped file that shrinks in a call ends the process, so only a huge one is mapped."""
        first, (_, width) = int(self._kept[0]), self._layout
        shape, offset = (int(self._kept[-1]) + 1 - first, width), _HEADER_BYTES + first * width
        codes: Array
        if shape[0] * width > core.memory_limit() / 4:
            codes = np.asarray(np.memmap(self._path, np.uint8, "r", offset, shape))
        else:
            codes = np.fromfile(self._path, np.uint8, shape[0] * width, offset=offset)
            self._check_size()
        codes = codes.reshape(shape)
        whole = len(self._kept) == len(codes)
        return Genotypes(codes if whole else codes[self._kept - first], len(self.people))

    def __repr__(self) -> str:
        left_out = self._layout[0] - self.shape[1]
        note = f", {left_out:,} left out" if left_out else ""
        return f"<{self._path.name}: {self.shape[0]:,} people x {self.shape[1]:,} variants{note}>"

    def __reduce__(self) -> tuple[type, tuple[Path, Any]]:
        return BedFile, (self._path, self._chromosomes)


def _are_wanted(variants: list[Variant], chromosomes: Any, bed: Path) -> list[bool]:
    if isinstance(chromosomes, str) and chromosomes == "all":
        return [True] * len(variants)
    names = {name: _plain_name(name) for name in {variant.chromosome for variant in variants}}
    # Cattle and dogs have autosomes with the numbers that PLINK gives to the human X, Y, XY and MT.
    human = not any(name.isdecimal() and int(name) > 26 for name in names.values())
    numbers = _HUMAN_NUMBERS if human else {}
    names = {given: numbers.get(name, name) for given, name in names.items()}
    if chromosomes is None:
        wanted = set(names.values()) - set(_HUMAN_NUMBERS.values())
    else:
        asked = [chromosomes] if np.isscalar(chromosomes) else list(chromosomes)
        wanted = {numbers.get(name, name) for name in map(_plain_name, asked)}
        if absent := wanted - set(names.values()):
            raise ValueError(
                f"{bed.with_suffix('.bim')} has no chromosome {min(absent)!r}; give chromosomes "
                f"from among {sorted(names)[:40]}, or 'all'"
            )
    mask = [names[variant.chromosome] in wanted and variant.position >= 0 for variant in variants]
    if not any(mask):
        raise ValueError(
            f"none of the variants of {bed} is left: only those on autosomes, or on the "
            "chromosomes asked for, with a position of at least 0 are read; give "
            "chromosomes='all'"
        )
    return mask


def _plain_name(chromosome: Any) -> str:
    name = str(chromosome).upper().removeprefix("CHR")
    return str(int(name)) if name.isdecimal() else _OTHER_NAMES.get(name, name)


def open_bed(path: str | os.PathLike[str], *, chromosomes: Any = None) -> BedFile:
    """Open a PLINK 1 .bed file, with its .bim and .fam, for `svd`, `fit` and `transform`.

    It reads as a people-by-variants matrix of allele 1 counts, whose 2-bit codes are never
    unpacked whole. Missing calls need ``missing="mean"``. Results are float32.

    Parameters
    ----------
    path : path
    chromosomes : None, "all" or list
        As in PLINK's PCA, None leaves out X, Y, XY and MT, and variants at a negative position.
        "all" leaves out nothing. A list names the chromosomes to read.

    Raises
    ------
    FileNotFoundError
        If one of the three files is missing.
    ValueError
        If they are damaged or disagree, or the calls are in sample-major order.
    """
    return BedFile(path, chromosomes)
