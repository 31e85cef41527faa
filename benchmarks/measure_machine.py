"""Measures this CPU's row for cpp/src/machine/profile.hpp, and prints it.

It times whole calls on one core, and solves the cost model's formulas for their rates. Run it on
an idle Linux machine, with TOPSVD_ISA set to the kernels that the row is for. Tiles and crossovers
are not measured: change one in the new row, and compare runs of the benchmarks.
"""

import argparse
import tempfile
import timeit
from pathlib import Path

import h5py
import numpy as np
import scipy.sparse as sp

import topsvd
from topsvd._native import core

RNG = np.random.default_rng(0)


def cache_bytes(level):
    for folder in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"):
        own, kind, size = (
            (folder / name).read_text().strip() for name in ("level", "type", "size")
        )
        if int(own) == level and kind != "Instruction":
            return int(size[:-1]) << {"K": 10, "M": 20}[size[-1]]
    raise SystemExit(f"the system does not tell the size of L{level}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gigahertz", type=float, help="the clock of one busy core")
    hertz = 1e9 * parser.parse_args().gigahertz

    def cycles(X, method, **options):
        """Of a whole call, and its passes."""
        found = []

        def call():
            how = {"method": method, "n_threads": 1, "compute_u": False} | options
            found.append(topsvd.svd(X, 1, **how))

        return hertz * min(timeit.repeat(call, number=1, repeat=3)), found[-1].passes

    def per_pass(X, method):
        spent, passes = cycles(X, method, tol=1e-3)
        return spent / passes

    def spiked(rows, columns):
        return RNG.standard_normal((rows, columns)) * np.r_[30, np.ones(columns - 1)]

    def slope(method, columns, **options):
        """The cycles that each further entry adds."""
        X = spiked(6 * columns, columns)
        many, few = (cycles(part, method, **options)[0] for part in (X, X[: 2 * columns]))
        return (many - few) / (4 * columns**2)

    # The model: a Gram matrix takes gram_staging + gram_fmas * columns / fmas_per_cycle an entry.
    fmas = 0.55 * 1500 / (slope("gram", 1500, tol=1e-12) - 1)
    large = spiked(max(100_000, cache_bytes(3) // 1000), 1000)
    bandwidth = large.nbytes / per_pass(large, "power")
    with tempfile.TemporaryDirectory() as folder, h5py.File(f"{folder}/X.h5", "w") as file:
        streamed = per_pass(file.create_dataset("X", data=large), "power") / large.nbytes
    S = sp.random(200_000, 2_000, 0.02, "csr", random_state=0)
    sparse_entry = per_pass(S, "krylov") / S.nnz - 8 * 4 / fmas
    qr_fmas = (slope("full", 800) - 14) * fmas / 800

    print(f"""inline constexpr Profile new_row{{  // For the kernels {core.instruction_set}.
    .name = "new_row",
    .rates = {{.fmas_per_cycle = {fmas:.1f}, .bytes_per_cycle = {bandwidth:.1f},
              .streamed_cycles_per_byte = {streamed:.1f}}},
    .caches = {{.l1 = {cache_bytes(1)}, .l2 = {cache_bytes(2)},
               .usable_l3 = {cache_bytes(3) // 2}}},
    .costs = {{.sparse_entry = {sparse_entry:.1f}, .qr_entry_fmas = {qr_fmas:.2f}}}}};""")


if __name__ == "__main__":
    main()
