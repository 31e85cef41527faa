"""Writes PLINK 1 files."""

import numpy as np


def write_bed(path, dosages, separator="\t", newline="\n", listed=None):
    """`dosages` is people by variants, with a negative number for a missing call.

    `listed` has the fields of each line of the .bim file.
    """
    people, variants = dosages.shape
    codes = np.array([3, 2, 0, 1], "u1")[np.maximum(dosages.T, -1)]
    codes = np.pad(codes, [(0, 0), (0, -people % 4)]).reshape(variants, -1, 4)
    packed = np.bitwise_or.reduce(codes << np.array([0, 2, 4, 6], "u1"), axis=2)
    path.write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    tables = {
        ".fam": [[f"f{i}", f"p{i}", 0, 0, 0, -9] for i in range(people)],
        ".bim": listed or [[1, f"v{j}", 0, j + 1, "A", "G"] for j in range(variants)],
    }
    for suffix, rows in tables.items():
        text = "".join(separator.join(map(str, row)) + newline for row in rows)
        path.with_suffix(suffix).write_bytes(text.encode())
    return path


def populations(people, variants, missing=0.02, seed=0, drifts=(0.08, 0.02)):
    """Dosages of twelve groups that have drifted apart, by amounts between the two `drifts`."""
    rng = np.random.default_rng(seed)
    drift = rng.normal(size=(12, variants)) * np.linspace(*drifts, 12)[:, None]
    rates = np.clip(rng.uniform(0.05, 0.5, variants) + drift, 0, 1).astype("f4")
    dosages = np.empty((people, variants), "i1")
    for i, row in enumerate(dosages):
        draws = rng.random((3, variants), "f4")
        row[:] = np.where(draws[2] < missing, -127, (draws[:2] < rates[i % 12]).sum(axis=0))
    return dosages
