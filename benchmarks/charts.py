"""The benchmark page's figures."""

from pathlib import Path

from matplotlib.figure import Figure

from results import Results, split
from tables import times


def draw_speed_ups(results: Results, path: Path) -> None:
    races = sorted(results.races(), key=lambda race: race.speed_up(race.rival))
    ratios = [race.speed_up(race.rival) for race in races]
    figure = Figure((9, 4.5), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh([race.ours["about"] for race in races], ratios)
    labels = [f"{times(race.speed_up(race.rival))} {race.rival['who']}" for race in races]
    axes.bar_label(bars, labels, padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(
        xlabel="Speed-up of PCA.fit over the fastest accurate peer", xlim=(0, 1.4 * ratios[-1])
    )
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)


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
