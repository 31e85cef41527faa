"""Reads PLINK's .fam and .bim files, as PLINK writes them and as R, pandas and spreadsheets do."""

import codecs
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

_FIELD = re.compile(r'"([^"]*)"|(\S+)')
_SEXES = {"na", "nan", ".", "", "m", "f", "u", "male", "female", "unknown"}
_NUMBERED_HEADING = ["0", "1", "2", "3", "4", "5"]  # pandas's, for columns without names.


class Variant(NamedTuple):
    chromosome: str
    name: str
    position: int
    alleles: tuple[str, str]


class Person(NamedTuple):
    family: str
    name: str


def read_people(bed: Path) -> list[Person]:
    def is_heading(fields: list[str]) -> bool:
        return not _is_number(fields[4]) and fields[4].lower() not in _SEXES

    return [Person(fields[0], fields[1]) for _, fields in _records(bed, ".fam", 6, is_heading)]


def read_variants(bed: Path) -> list[Variant]:
    """The position in centimorgans is optional, so later fields are counted from the end."""
    variants = []
    for number, fields in _records(bed, ".bim", 5, lambda fields: not _is_number(fields[-3])):
        try:
            position = int(float(fields[-3]))
        except (ValueError, OverflowError):
            raise ValueError(
                f"line {number} of {bed.with_suffix('.bim')} has {fields[-3]!r} for a position; "
                "it must be a whole number"
            ) from None
        chromosome = fields[0].removesuffix(".0")
        variants.append(Variant(chromosome, fields[1], position, (fields[-2], fields[-1])))
    return variants


def _records(
    bed: Path, suffix: str, fewest_fields: int, is_heading: Callable[[list[str]], bool]
) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and fields, without any heading or column of row names."""
    path = bed.with_suffix(suffix)
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing; {bed.name} needs its {suffix} file beside it")
    with path.open("rb") as raw:
        wide = raw.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    count, heading = 0, None
    with path.open(encoding="utf-16" if wide else "utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, start=1):
            fields = _fields(line)
            if not fields or (count == 0 and fields[0].startswith("#")):
                continue
            if len(fields) < fewest_fields:
                raise ValueError(
                    f"line {number} of {path} has {len(fields)} fields, not 6; it is damaged, or "
                    f"not a {suffix} file with spaces or tabs between its fields"
                )
            if (
                count == 0
                and heading is None
                and (fields == _NUMBERED_HEADING or is_heading(fields))
            ):
                heading = fields
                continue
            count += 1
            # R and pandas write no heading above their row names.
            yield number, fields[1:] if heading and len(fields) == len(heading) + 1 else fields
    if count == 0:
        raise ValueError(f"{path} is empty; it needs a line for each entry of {bed.name}")


def _fields(line: str) -> list[str]:
    if '"' in line:
        return [quoted or bare for quoted, bare in _FIELD.findall(line)]
    if " " in line and len(cells := line.strip().split("\t")) == 6:  # Names may hold spaces.
        return [cell.strip() for cell in cells]
    return line.split()


def _is_number(field: str) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True
