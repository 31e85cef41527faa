"""The benchmark page's figures."""

from pathlib import Path

from matplotlib.figure import Figure

from results import Results, split
from tables import speed_up, times


def draw_bars(bars: list[tuple[float, str, str]], title: str, path: Path) -> None:
    """Each bar is a speed-up, the name of its row, and who was beaten."""
    ratios, names, rivals = zip(*sorted(bars), strict=True)
    figure = Figure((9, 1 + 0.27 * len(bars)), layout="constrained")
    axes = figure.subplots()
    labels = [f"{times(ratio)} {rival}" for ratio, rival in zip(ratios, rivals, strict=True)]
    axes.bar_label(axes.barh(names, ratios), labels, padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlabel=title, xlim=(0, 1.4 * ratios[-1]))
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)


def draw_speed_ups(results: Results, path: Path) -> None:
    bars = [
        (race.speed_up(race.rival), race.ours["about"], race.rival["who"])
        for race in results.races()
    ]
    draw_bars(bars, "Speed-up of PCA.fit over the fastest accurate peer", path)


def draw_everyday(results: Results, path: Path) -> None:
    bars = [(speed_up(run), run["row"], "") for run in results.group("everyday")]
    draw_bars(bars, "Speed-up over scikit-learn", path)


def draw_time_against_accuracy(results: Results, path: Path) -> None:
    records = results.group("accuracy")
    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    for who, runs in split(records, "who").items():
        residuals, seconds = ([run[field] for run in runs] for field in ("residual", "seconds"))
        axes.loglog(residuals, seconds, "o-", label=who)
    axes.invert_xaxis()
    axes.set(title=records[0]["about"], xlabel="True relative residual", ylabel="Seconds")
    axes.legend()
    figure.savefig(path)
