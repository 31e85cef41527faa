"""Says which variants of a PLINK file are wanted, and which are the same as those of another."""

import hashlib
from collections import defaultdict
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from topsvd._inputs.plink_text import Variants
from topsvd._native import Array

_OTHER_NAMES = {"M": "MT", "PAR1": "XY", "PAR2": "XY"}
_HUMAN_NUMBERS = {"23": "X", "24": "Y", "25": "XY", "26": "MT"}
_UNKNOWN_ALLELES = ("0", ".")
"""PLINK writes one of these for an allele that nobody in the file carries."""


def as_text(variants: Variants) -> np.bytes_:
    """As a model keeps them: a line for each, with tabs between the fields."""
    return np.bytes_(("\n".join(map("\t".join, zip(*variants, strict=True))) + "\n").encode())


def from_text(text: bytes) -> Variants:
    fields = text.decode()[:-1].replace("\n", "\t").split("\t")
    return Variants(*(fields[i::5] for i in range(5)))


def digest_of(text: bytes) -> str:
    """Saved models hold this, so what is digested must stay as it is."""
    return hashlib.sha256(text.replace(b"\t", b" ")).hexdigest()


def labels_of(variants: Variants) -> list[str]:
    if "." not in variants.names:
        return variants.names
    rows = zip(variants.names, variants.chromosomes, variants.positions, strict=True)
    return [name if name != "." else f"{chromosome}:{at}" for name, chromosome, at in rows]


@lru_cache(maxsize=1024)
def _plain_name(chromosome: Any) -> str:
    name = str(chromosome).upper().removeprefix("CHR")
    return str(int(name)) if name.isdecimal() else _OTHER_NAMES.get(name, name)


def on_chromosomes(variants: Variants, chromosomes: Any, bed: Path) -> Array:
    """A mask. `chromosomes` is as in `open_bed`."""
    if isinstance(chromosomes, str) and chromosomes == "all":
        return np.ones(len(variants.names), bool)
    names = {name: _plain_name(name) for name in set(variants.chromosomes)}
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
    is_wanted = {given: name in wanted for given, name in names.items()}
    mask = np.fromiter(map(is_wanted.get, variants.chromosomes), bool)
    if "-" in "".join(variants.positions):
        mask &= [not position.startswith("-") for position in variants.positions]
    return mask


def match(wanted: Variants, offered: Variants) -> tuple[Array, Array]:
    """For each wanted variant, its place among those offered or -1, and whether the alleles are
    swapped there. Variants go by identifier, and by position where either side has none."""
    by_name, by_site = defaultdict(list), defaultdict(list)
    needs_all_sites = "." in wanted.names
    for place, name in enumerate(offered.names):
        by_name[name].append(place)
        if needs_all_sites or name == ".":
            by_site[_site(offered, place)].append(place)
    places, swapped = np.full(len(wanted.names), -1), np.zeros(len(wanted.names), bool)
    for j, name in enumerate(wanted.names):
        candidates = None if name == "." else by_name.get(name)
        if not candidates:
            at_site = by_site.get(_site(wanted, j), [])
            candidates = [i for i in at_site if "." in (name, offered.names[i])]
        if len(candidates) > 1:  # Of several that fit, the one most like it is meant.
            candidates.sort(key=partial(_differences, wanted, j, offered))
        for place in candidates:
            if (order := _allele_order(_alleles(wanted, j), _alleles(offered, place))) != 0:
                places[j], swapped[j] = place, order < 0
                break
    return places, swapped


def _site(variants: Variants, j: int) -> tuple[str, str]:
    name = _plain_name(variants.chromosomes[j])
    return _HUMAN_NUMBERS.get(name, name), variants.positions[j]


def _alleles(variants: Variants, j: int) -> tuple[str, str]:
    return variants.first_alleles[j], variants.second_alleles[j]


def _differences(wanted: Variants, j: int, offered: Variants, i: int) -> tuple[bool, bool, bool]:
    own, other = _alleles(wanted, j), _alleles(offered, i)
    return set(own) != set(other), _site(wanted, j) != _site(offered, i), own != other


def _allele_order(own: tuple[str, str], other: tuple[str, str]) -> int:
    """1 if they are the same alleles in the same order, -1 if swapped, and 0 if they differ."""
    if own == other:
        return 1
    for order, pairs in (
        (1, zip(own, other, strict=True)),
        (-1, zip(own, other[::-1], strict=True)),
    ):
        known = [
            (a, b) for a, b in pairs if a not in _UNKNOWN_ALLELES and b not in _UNKNOWN_ALLELES
        ]
        if known and all(a.upper() == b.upper() for a, b in known):
            return order
    # Where each file has seen only one allele, and they differ, each is the other's unknown one.
    unknown = [[allele in _UNKNOWN_ALLELES for allele in pair] for pair in (own, other)]
    if sum(unknown[0]) == sum(unknown[1]) == 1:
        return -1 if unknown[0] == unknown[1] else 1
    return 0
