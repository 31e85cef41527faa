"""PLINK 1's binary genotypes, as www.cog-genomics.org/plink/1.9/formats defines them."""

import os
from collections import Counter
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from topsvd._inputs import variants as variant_lists
from topsvd._inputs.plink_text import Variants, read_people, read_variants
from topsvd._native import Array, Genotypes, core

_MAGIC = b"\x6c\x1b"
_VARIANT_MAJOR = b"\x01"
_HEADER_BYTES = 3
_VARIANTS_SAMPLED = 200
_BYTES_PER_READ = 1 << 24
_FOUR_MISSING_CALLS = 0b01010101


class _FileSet:
    """One .bed file, with its .bim and .fam."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        bed = Path(path).absolute()
        if bed.suffix in (".bim", ".fam"):
            bed = bed.with_suffix(".bed")
        elif bed.suffix != ".bed" and (whole := bed.with_name(f"{bed.name}.bed")).is_file():
            bed = whole
        self.path = bed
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
        self.people, self.variants = read_people(bed), read_variants(bed)
        self._layout = (len(self.variants.names), -(-len(self.people) // 4))
        self.check_size()
        self._check_padding()

    def check_size(self) -> None:
        size, expected = self.path.stat().st_size, _HEADER_BYTES + int(np.prod(self._layout))
        if size != expected:
            raise ValueError(
                f"{self.path} is {'truncated' if size < expected else 'too long'}: it has "
                f"{size:,} bytes, but the {len(self.people):,} people and {self._layout[0]:,} "
                f"variants of its .fam and .bim take {expected:,}; copy all three files again"
            )

    def _check_padding(self) -> None:
        """The size shows the number of people only to within 4, but padding never varies."""
        variants, width = self._layout
        with self.path.open("rb", buffering=0) as file:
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
                f"{self.path.with_suffix('.fam')} lists {len(self.people):,} people, but "
                f"{self.path.name} has calls for {'more' if unlisted else 'fewer'}; use the .fam "
                "file that was written with it, with one line for each person"
            )

    def read(self, first: int, count: int) -> Array:
        """The bytes of some variants. A mapped file that shrinks in a call ends the process, so
        only a huge one is mapped."""
        width = self._layout[1]
        offset = _HEADER_BYTES + first * width
        if count * width > core.memory_limit() / 4:
            return np.asarray(np.memmap(self.path, np.uint8, "r", offset, (count, width)))
        codes = np.fromfile(self.path, np.uint8, count * width, offset=offset)
        self.check_size()
        return codes.reshape(count, width)


class BedFile:
    """A people-by-variants matrix of allele 1 counts, with missing calls. See `open_bed`.

    Attributes
    ----------
    shape : (people, variants)
    people, families, variants : lists of str
        The identifiers from the .fam and .bim files, without those that are left out.
    """

    def __init__(
        self, path: Any, chromosomes: Any = None, people: Any = None, variants: Any = None
    ) -> None:
        paths = [path] if isinstance(path, str | os.PathLike) else list(path)
        self._files = [_FileSet(each) for each in paths]
        _require_one_cohort(self._files)
        self._arguments = ([file.path for file in self._files], chromosomes, people, variants)
        bed, cohort = self._files[0].path, self._files[0].people
        columns = zip(*(file.variants for file in self._files), strict=True)
        listed = Variants(*(list(chain(*parts)) for parts in columns))
        self._listed = len(listed.names)
        self._rows = np.flatnonzero(_chosen("people", people, cohort, bed.with_suffix(".fam")))
        wanted = variant_lists.on_chromosomes(listed, chromosomes, bed)
        wanted &= _chosen("variants", variants, listed.names, bed.with_suffix(".bim"))
        if not wanted.any():
            raise ValueError(
                f"none of the variants of {bed} is left: only those on autosomes, or on the "
                "chromosomes asked for, with a position of at least 0 are read; give "
                "chromosomes='all'"
            )
        self.people = [cohort[i].name for i in self._rows.tolist()]
        self.families = [cohort[i].family for i in self._rows.tolist()]
        places = np.flatnonzero(wanted)
        self._set_columns(
            listed if wanted.all() else listed.at(places.tolist()),
            places,
            np.zeros(len(places), bool),
        )

    def _set_columns(self, variants: Variants, places: Array, swapped: Array) -> None:
        """Each column is the listed variant at its place, or all missing where that is -1."""
        self._variants, self._places, self._swapped = variants, places, swapped
        self.variants, self.shape = variants.names, (len(self.people), len(variants.names))
        self._names, self._text = variant_lists.labels_of(variants), variant_lists.as_text(variants)
        self._digest = variant_lists.digest_of(self._text)
        self.__dict__.pop("_calls", None)

    def _matched_to(self, wanted: Variants) -> tuple["BedFile", list[str]]:
        """The same people with the wanted variants and alleles, and the names of those absent."""
        places, swapped = variant_lists.match(wanted, self._variants)
        matched = BedFile.__new__(BedFile)
        matched.__dict__.update(self.__dict__)
        matched._set_columns(wanted, np.where(places < 0, -1, self._places[places]), swapped)
        return matched, [matched._names[j] for j in np.flatnonzero(places < 0).tolist()]

    def _genotypes(self) -> Genotypes:
        for file in self._files:
            file.check_size()
        return self._calls

    @cached_property
    def _calls(self) -> Genotypes:
        people, places = len(self.people), self._places
        everyone = people == len(self._files[0].people)
        is_one_run = places[0] >= 0 and (np.diff(places) == 1).all()
        if len(self._files) == 1 and everyone and is_one_run and not self._swapped.any():
            return Genotypes(self._files[0].read(int(places[0]), len(places)), people)
        shape = (len(places), -(-people // 4))
        if shape[0] * shape[1] > core.memory_limit() / 2:
            raise ValueError(
                f"the chosen calls take {shape[0] * shape[1] / 1e9:.1f} GB, and the limit is half "
                "of the memory; write them to one file with plink2 --make-bed, and open that whole"
            )
        codes = np.full(shape, _FOUR_MISSING_CALLS, np.uint8)
        order = np.argsort(places, kind="stable")
        sorted_places, start = places[order], 0
        for file in self._files:
            step = max(1, 4 * _BYTES_PER_READ // len(file.people))
            listed = len(file.variants.names)
            for first in range(0, listed, step):
                span = start + first, start + min(first + step, listed)
                begin, end = np.searchsorted(sorted_places, span)
                if begin < end:
                    own, columns = sorted_places[begin:end] - start, order[begin:end]
                    stored = file.read(int(own[0]), int(own[-1] - own[0]) + 1)[own - own[0]]
                    calls = Genotypes(stored, len(file.people))
                    codes[columns] = core.gather_calls(calls, self._rows, self._swapped[columns])
            start += listed
        return Genotypes(codes, people)

    def __repr__(self) -> str:
        name = self._files[0].path.name if len(self._files) == 1 else f"{len(self._files)} files"
        variants, people = self._listed - self.shape[1], len(self._files[0].people)
        note = f", {variants:,} left out" if variants else ""
        of_all = f" of {people:,}" if people > self.shape[0] else ""
        return f"<{name}: {self.shape[0]:,}{of_all} people x {self.shape[1]:,} variants{note}>"

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return BedFile, self._arguments


def _require_one_cohort(files: list[_FileSet]) -> None:
    if not files:
        raise ValueError("the list of .bed files is empty; name at least one")
    for path, count in Counter(file.path.resolve() for file in files).items():
        if count > 1:
            raise ValueError(f"{path} is listed twice; list each file once")
    first = files[0]
    for file in files[1:]:
        if file.people != first.people:
            pairs = zip(first.people, file.people, strict=False)
            shorter = min(len(first.people), len(file.people))
            place = next((i for i, (a, b) in enumerate(pairs) if a != b), shorter)
            raise ValueError(
                f"{file.path.with_suffix('.fam')} and {first.path.with_suffix('.fam').name} differ "
                f"from person {place + 1} on; the files must list the same people in the same order"
            )


def _chosen(name: str, asked: Any, listed: list[Any], source: Path) -> Array:
    """A mask of those listed. A person may be named by a pair of family and name."""
    if asked is None:
        return np.ones(len(listed), bool)
    given = [asked] if isinstance(asked, str) else list(getattr(asked, "values", asked))
    if not given:
        raise ValueError(f"{name} is empty; choose at least one")
    if all(isinstance(entry, bool | np.bool_) for entry in given):
        if len(given) != len(listed) or not any(given):
            raise ValueError(
                f"as a mask, {name} needs a boolean for each of the {len(listed):,} that "
                f"{source.name} lists, and at least one true; it has {len(given):,}"
            )
        return np.array(given)
    wanted: set[Any]
    if name == "people" and np.ndim(given[0]) == 1:
        keys, wanted = listed, {tuple(map(str, pair)) for pair in given}
    elif all(isinstance(entry, str) for entry in given):
        keys = [person.name for person in listed] if name == "people" else listed
        wanted = set(given)
    else:
        raise ValueError(
            f"{name} must be a boolean mask or identifiers as text, since a number could be an "
            "identifier or a position; convert it"
        )
    if absent := sorted(wanted.difference(keys)):
        raise ValueError(
            f"{source} lacks {len(absent):,} of the {name} asked for, such as {absent[:3]}; leave "
            "those out"
        )
    mask = np.array([key in wanted for key in keys])
    if name == "people" and mask.sum() > len(wanted):
        repeated = Counter(key for key in keys if key in wanted).most_common(1)[0][0]
        raise ValueError(
            f"{source} lists several people as {repeated!r}; give pairs of family and name, or a "
            "mask"
        )
    return mask


def open_bed(
    path: Any, *, people: Any = None, variants: Any = None, chromosomes: Any = None
) -> BedFile:
    """Open PLINK 1 .bed files, with their .bim and .fam, for `svd`, `fit` and `transform`.

    They read as a people-by-variants matrix of allele 1 counts, whose 2-bit codes are never
    unpacked whole. Missing calls need ``missing="mean"``. Results are float32.

    Parameters
    ----------
    path : path or list of paths
        The suffix may be left off. Several files must list the same people, and their variants
        stand side by side.
    people, variants : boolean mask or list of identifiers
        Those to keep, which stay in the files' order. A mask has an entry for each line of the
        .fam file, or of all the .bim files. A person may also be a pair of family and name.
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
    return BedFile(path, chromosomes, people, variants)
