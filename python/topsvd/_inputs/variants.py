"""Says which variants of a PLINK file are wanted, and which are the same as those of another."""

import hashlib
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from topsvd._inputs.plink_text import Variant
from topsvd._native import Array

_OTHER_NAMES = {"M": "MT", "PAR1": "XY", "PAR2": "XY"}
_HUMAN_NUMBERS = {"23": "X", "24": "Y", "25": "XY", "26": "MT"}
_UNKNOWN_ALLELES = ("0", ".")
"""PLINK writes one of these for an allele that nobody in the file carries."""


def digest_of(variants: list[Variant]) -> str:
    """Saved models hold this, so its text must stay as it is."""
    lines = (f"{c} {name} {position} {a} {b}\n" for c, name, position, (a, b) in variants)
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def as_text(variants: list[Variant]) -> np.bytes_:
    """As a model keeps them: a line for each, with tabs between the fields."""
    lines = (f"{c}\t{name}\t{position}\t{a}\t{b}\n" for c, name, position, (a, b) in variants)
    return np.bytes_("".join(lines).encode())


def from_text(text: bytes) -> list[Variant]:
    rows = (line.split("\t") for line in text.decode().split("\n")[:-1])
    return [Variant(c, name, int(position), (a, b)) for c, name, position, a, b in rows]


def label_of(variant: Variant) -> str:
    return variant.name if variant.name != "." else f"{variant.chromosome}:{variant.position}"


@lru_cache(maxsize=1024)
def _plain_name(chromosome: Any) -> str:
    name = str(chromosome).upper().removeprefix("CHR")
    return str(int(name)) if name.isdecimal() else _OTHER_NAMES.get(name, name)


def on_chromosomes(variants: list[Variant], chromosomes: Any, bed: Path) -> Array:
    """A mask. `chromosomes` is as in `open_bed`."""
    if isinstance(chromosomes, str) and chromosomes == "all":
        return np.ones(len(variants), bool)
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
    return np.array([names[v.chromosome] in wanted and v.position >= 0 for v in variants])


def match(wanted: list[Variant], offered: list[Variant]) -> tuple[Array, Array]:
    """For each wanted variant, its place among those offered or -1, and whether the alleles are
    swapped there. Variants go by identifier, and by position where either side has none."""
    by_name, by_site = defaultdict(list), defaultdict(list)
    needs_all_sites = any(variant.name == "." for variant in wanted)
    for place, variant in enumerate(offered):
        by_name[variant.name].append(place)
        if needs_all_sites or variant.name == ".":
            by_site[_site_of(variant)].append(place)
    places, swapped = np.full(len(wanted), -1), np.zeros(len(wanted), bool)
    for j, variant in enumerate(wanted):
        candidates = None if variant.name == "." else by_name.get(variant.name)
        if not candidates:
            at_site = by_site.get(_site_of(variant), [])
            candidates = [i for i in at_site if "." in (variant.name, offered[i].name)]
        if len(candidates) > 1:  # Of several that fit, the one most like it is meant.
            candidates.sort(key=lambda i, own=variant: _differences(own, offered[i]))  # type: ignore[misc]
        for place in candidates:
            if (order := _allele_order(variant.alleles, offered[place].alleles)) != 0:
                places[j], swapped[j] = place, order < 0
                break
    return places, swapped


def _site_of(variant: Variant) -> tuple[str, int]:
    name = _plain_name(variant.chromosome)
    return _HUMAN_NUMBERS.get(name, name), variant.position


def _differences(first: Variant, second: Variant) -> tuple[bool, bool, bool]:
    return (
        set(first.alleles) != set(second.alleles),
        _site_of(first) != _site_of(second),
        first.alleles != second.alleles,
    )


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
