"""pytest-benchmark's JSON, as the races that it records."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from contenders import PEERS

Record = dict[str, Any]
PEER_ALLOWANCE = 100
"""A peer counts as accurate up to this many times `tol`. Ours must be within twice `tol`."""


class Race(NamedTuple):
    name: str
    ours: Record
    others: dict[str, Record]

    @property
    def rival(self) -> Record:
        """The fastest peer that is accurate."""
        peers = (record for who, record in self.others.items() if who in PEERS)
        return min(filter(is_accurate, peers), key=self.speed_up)

    def speed_up(self, over: Record) -> float:
        """Only accurate peers are timed in turn with us."""
        return float(over.get("ratio", over["seconds"] / self.ours["seconds"]))


class Results:
    def __init__(self, folder: Path) -> None:
        parts = [json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))]
        self.machine: Record = parts[0]["machine_info"]
        self._records = [
            {"group": run["group"], "seconds": run["stats"]["min"], **run["extra_info"]}
            for part in parts
            for run in part["benchmarks"]
        ]

    def group(self, name: str) -> list[Record]:
        return [record for record in self._records if record["group"] == name]

    def races(self) -> Iterator[Race]:
        for name, records in split(self.group("fit"), "row").items():
            others = {record["who"]: record for record in records}
            yield Race(name, others.pop("topsvd"), others)


def is_accurate(record: Record) -> bool:
    return bool(record["residual"] <= PEER_ALLOWANCE * record["tol"])


def split(records: list[Record], label: str) -> dict[Any, list[Record]]:
    parts: dict[Any, list[Record]] = {}
    for record in records:
        parts.setdefault(record[label], []).append(record)
    return parts
