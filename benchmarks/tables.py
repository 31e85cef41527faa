"""The benchmark page's tables, in Markdown."""

from collections.abc import Callable, Iterable, Sequence
from statistics import geometric_mean

from contenders import BESIDE_NUMPY, METHODS, PEERS
from results import Record, Results, is_accurate, split


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def duration(seconds: float) -> str:
    unit, size = next(pair for pair in [("s", 1), ("ms", 1e-3), ("µs", 1e-6)] if seconds >= pair[1])
    return f"{seconds / size:.3g} {unit}"


def times(ratio: float) -> str:
    return f"{ratio:.1f}x" if ratio < 10 else f"{ratio:.0f}x"


def time_of(record: Record) -> str:
    time = duration(record["seconds"])
    return time if is_accurate(record) else f"({time})"


def residual_of(record: Record) -> str:
    return f"{record['residual']:.0e}"


def memory_of(record: Record) -> str:
    return f"{record['megabytes']:,.0f} MB"


def machine(results: Results) -> str:
    cpu = results.machine["cpu"]
    facts = {"CPU": f"{cpu['brand_raw']}, {cpu['count']} cores", **results.machine["topsvd"]}
    return "\n".join(f"- {name}: {value}" for name, value in facts.items())


def beside_numpy(results: Results) -> str:
    rows = []
    for name, (numpy, *ours) in split(results.group("numpy"), "row").items():
        ratios = (times(numpy["seconds"] / run["seconds"]) for run in ours)
        worst = max(ours, key=lambda run: run["residual"])
        rows.append([name, duration(numpy["seconds"]), *ratios, residual_of(worst)])
    methods = (f"`{method}`" for method in BESIDE_NUMPY)
    return table(["Matrix", "NumPy's time", *methods, "Our largest residual"], rows)


def headline(results: Results) -> str:
    rows = [
        [
            race.name,
            race.ours["about"],
            duration(race.ours["seconds"]),
            race.rival["who"],
            f"**{times(race.speed_up(race.rival))}**",
        ]
        for race in results.races()
    ]
    return table(["Name", "Matrix", "topsvd", "Fastest accurate peer", "Speed-up"], rows)


def losses(results: Results) -> str:
    found = []
    for race in results.races():
        for who, peer in race.others.items():
            if who in PEERS and race.speed_up(peer) < 1:
                found.append(
                    f"- On {race.name}, {who} is {1 / race.speed_up(peer):.2f} times as fast, with "
                    f"a residual of {peer['residual']:.0e} to our {race.ours['residual']:.0e}."
                )
        leanest = min(
            (peer for who, peer in race.others.items() if who in PEERS and is_accurate(peer)),
            key=lambda peer: peer["megabytes"],
        )
        if leanest["megabytes"] + 10 < race.ours["megabytes"]:
            found.append(
                f"- On {race.name}, {leanest['who']} takes {leanest['megabytes']:.0f} MB to our "
                f"{race.ours['megabytes']:.0f}."
            )
    return "\n".join(found) or "No peer was faster, or leaner by 10 MB, on any of these."


def contest(results: Results, entrants: Sequence[str], cell: Callable[[Record], str]) -> str:
    rows = [
        [
            race.name,
            cell(race.ours),
            *(cell(race.others[who]) if who in race.others else "" for who in entrants),
        ]
        for race in results.races()
        if race.others.keys() & entrants
    ]
    return table(["", "topsvd", *entrants], rows)


def roofline(results: Results) -> list[list[str]]:
    records = results.group("roofline")
    limits = {record["row"]: record for record in records if "dtype" not in record}
    bandwidth = limits["read"]["bytes"] / limits["read"]["seconds"]
    rates = {
        dtype: limits[f"GEMM {dtype}"]["flops"] / limits[f"GEMM {dtype}"]["seconds"]
        for dtype in ("float64", "float32")
    }
    rows = [["read", f"{bandwidth / 1e9:.0f} GB/s"]]
    rows += [[f"GEMM, {dtype}", f"{rate / 1e9:.0f} GFLOP/s"] for dtype, rate in rates.items()]
    for kernel in (record for record in records if "dtype" in record):
        bound, limit = max(
            (kernel["bytes"] / bandwidth, "read"),
            (kernel["flops"] / rates[kernel["dtype"]], "GEMM"),
        )
        share = f"{bound / kernel['seconds']:.0%} of {limit}"
        rows.append([f"{kernel['row']}, {kernel['dtype']}", share])
    return rows


def rooflines(levels: Sequence[Results]) -> str:
    names = [level.machine["topsvd"]["instruction set"].split()[0] for level in levels]
    rows = zip(*map(roofline, levels), strict=True)
    return table(["", *names], ([cells[0][0], *(cell[1] for cell in cells)] for cells in rows))


def pairs(results: Results, group: str) -> str:
    rows = [
        [
            name,
            duration(first["seconds"]),
            f"{second['ratio']:.2f}",
            first["passes"],
            second["passes"],
            memory_of(first),
            memory_of(second),
        ]
        for name, (first, second) in split(results.group(group), "row").items()
    ]
    columns = ["Baseline's time", "Variant over baseline", "Baseline's passes", "Variant's passes"]
    return table(["", *columns, "Baseline's memory", "Variant's memory"], rows)


def cores(results: Results) -> str:
    rows = [
        [
            run["row"],
            round(run["workers"]),
            f"{run['serial'] / run['seconds']:.1%}",
            f"{run['shared'] / run['longest']:.0f}",
            times(run["seconds"] / (run["serial"] + run["longest"])),
        ]
        for run in results.group("cores")
    ]
    columns = ["Most workers", "Serial share", "Workers busy, on average", "Projected speed-up"]
    return table(["", *columns], rows)


def auto(results: Results) -> str:
    records = results.group("auto")

    def excess(runs: list[Record]) -> str:
        seconds = {run["who"]: run["seconds"] for run in runs}
        return f"{seconds.pop('auto') / min(seconds.values()):.2f}"

    rows = [
        [name, *map(excess, split(runs, "k").values())]
        for name, runs in split(records, "row").items()
    ]
    return table(["", *(f"k={k}" for k in split(records, "k"))], rows)


def beside_ours(results: Results, group: str) -> str:
    ours, *_ = runs = results.group(group)
    rows = [
        [
            run["who"],
            duration(run["seconds"]),
            times(run["seconds"] / ours["seconds"]),
            f"{run['residual']:.0e}",
        ]
        for run in runs
    ]
    return table(["", "Time", "Over topsvd's", "Residual"], rows)


def speed_up(record: Record) -> float:
    return float(record["rival_seconds"] / record["seconds"])


def duels(results: Results, group: str) -> str:
    runs = results.group(group)
    rows = [
        [
            run["row"],
            duration(run["seconds"]),
            run["rival"],
            f"**{speed_up(run):.2f}x**",
            memory_of(run),
        ]
        for run in runs
    ]
    notes = "".join(f"\n- {run['row']}: {run['note']}." for run in runs if "note" in run)
    return f"{table(['Call', 'topsvd', 'Rival', 'Speed-up', 'Our memory'], rows)}\n{notes}".strip()


def everyday(results: Results, on_blas: Results) -> str:
    pairs = zip(results.group("everyday"), on_blas.group("everyday"), strict=True)
    rows = [
        [own["row"], duration(own["seconds"]), *(f"{speed_up(run):.2f}x" for run in (own, blas))]
        for own, blas in pairs
    ]
    return table(["Call", "topsvd", "Speed-up", "Speed-up on the BLAS route"], rows)


def everyday_summary(results: Results) -> str:
    ratios = [speed_up(run) for run in results.group("everyday")]
    return f"{times(geometric_mean(ratios))} as a geometric mean, and {times(min(ratios))} at worst"


def files(results: Results) -> str:
    rows = [
        [run["row"], duration(run["seconds"]), run["passes"], f"{run['megabytes']:.0f} MB"]
        for run in results.group("file")
    ]
    return table(["File", "Time", "Reads", "The whole process's peak"], rows)


def latency(results: Results) -> str:
    rows = [
        [
            dtype,
            duration(ours["seconds"]),
            duration(peer["seconds"]),
            times(peer["seconds"] / ours["seconds"]),
        ]
        for dtype, (ours, peer) in split(results.group("latency"), "row").items()
    ]
    return table(["", "topsvd", "scikit-learn", "Ratio"], rows)


DUELS = ("tables", "backends", "patch", "serving")


def all_tables(levels: Sequence[Results], on_blas: Results) -> dict[str, str]:
    results = levels[0]
    return {
        "machine": machine(results),
        "numpy": beside_numpy(results),
        "everyday": everyday(results, on_blas),
        "everyday_summary": everyday_summary(results),
        "blas_summary": everyday_summary(on_blas),
        **{group: duels(results, group) for group in DUELS},
        "headline": headline(results),
        "losses": losses(results),
        "peer_times": contest(results, list(PEERS), time_of),
        "peer_residuals": contest(results, list(PEERS), residual_of),
        "peer_memory": contest(results, list(PEERS), memory_of),
        "method_times": contest(results, METHODS, time_of),
        "method_memory": contest(results, METHODS, memory_of),
        "roofline": rooflines(levels),
        "pairs": pairs(results, "pairs"),
        "growth": pairs(results, "growth"),
        "cores": cores(results),
        "auto": auto(results),
        "files": files(results),
        "stream": beside_ours(results, "stream"),
        "watched_stream": beside_ours(results, "watched stream"),
        "dask": beside_ours(results, "dask"),
        "latency": latency(results),
    }
