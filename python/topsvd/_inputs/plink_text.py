"""Reads PLINK's .fam and .bim files, as PLINK writes them and as R, pandas and spreadsheets do."""

import codecs
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

_FIELD = re.compile(r'"([^"]*)"|(\S+)')
_PLAIN_BIM = re.compile(
    r"(?:\w++(?:\t[!#-~]++){2}\t(?:0|[1-9][0-9]*+)(?:\t[!#-~]++){2}\n)++", re.ASCII
)
_SEXES = {"na", "nan", ".", "", "m", "f", "u", "male", "female", "unknown"}
_NUMBERED_HEADING = ["0", "1", "2", "3", "4", "5"]  # pandas's, for columns without names.


class Variants(NamedTuple):
    """The columns of a .bim file. A million records would take long to make, and columns do not."""

    chromosomes: list[str]
    names: list[str]
    positions: list[str]
    """Whole numbers, as Python prints them."""
    first_alleles: list[str]
    second_alleles: list[str]

    def at(self, places: list[int]) -> "Variants":
        return Variants(*([column[j] for j in places] for column in self))


class Person(NamedTuple):
    family: str
    name: str


def read_people(bed: Path) -> list[Person]:
    def is_heading(fields: list[str]) -> bool:
        return not _is_number(fields[4]) and fields[4].lower() not in _SEXES

    return [Person(fields[0], fields[1]) for _, fields in _records(bed, ".fam", 6, is_heading)]


def read_variants(bed: Path) -> Variants:
    """The position in centimorgans is optional, so later fields are counted from the end."""
    if variants := _as_plink_writes_them(_text_of(bed, ".bim")):
        return variants
    rows = []
    for number, fields in _records(bed, ".bim", 5, lambda fields: not _is_number(fields[-3])):
        try:
            position = int(float(fields[-3]))
        except (ValueError, OverflowError):
            raise ValueError(
                f"line {number} of {bed.with_suffix('.bim')} has {fields[-3]!r} for a position; "
                "it must be a whole number"
            ) from None
        rows.append((fields[0].removesuffix(".0"), fields[1], str(position), *fields[-2:]))
    return Variants(*map(list, zip(*rows, strict=True)))


def _as_plink_writes_them(text: str) -> Variants | None:
    """None unless every line has six plain fields with tabs between. Such text is split whole."""
    if not _PLAIN_BIM.fullmatch(text) or text.split(maxsplit=6)[:6] == _NUMBERED_HEADING:
        return None
    fields = text.split()
    return Variants(*(fields[i::6] for i in (0, 1, 3, 4, 5)))


def _text_of(bed: Path, suffix: str) -> str:
    path = bed.with_suffix(suffix)
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing; {bed.name} needs its {suffix} file beside it")
    with path.open("rb") as raw:
        wide = raw.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return path.read_text(encoding="utf-16" if wide else "utf-8-sig", errors="replace")


def _records(
    bed: Path, suffix: str, fewest_fields: int, is_heading: Callable[[list[str]], bool]
) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and fields, without any heading or column of row names."""
    path, count, heading = bed.with_suffix(suffix), 0, None
    for number, line in enumerate(_text_of(bed, suffix).split("\n"), start=1):
        fields = _fields(line)
        if not fields or (count == 0 and fields[0].startswith("#")):
            continue
        if len(fields) < fewest_fields:
            raise ValueError(
                f"line {number} of {path} has {len(fields)} fields, not 6; it is damaged, or not a "
                f"{suffix} file with spaces or tabs between its fields"
            )
        if count == 0 and heading is None and (fields == _NUMBERED_HEADING or is_heading(fields)):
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
