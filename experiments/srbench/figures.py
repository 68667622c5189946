"""The paper's Figures 6 and 12 to 14, from a row for each algorithm, data set and noise level."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from experiments.batch.fitting import ACCURATE
from experiments.srbench.datasets import GROUPS, group

TITLES = {"strogatz": "Strogatz", "feynman": "Feynman", "blackbox": "Black-box"}
MARKERS = "osD^vP"
RESAMPLES = 500
# Closer than this, two R² tie in rank: it is rounding error that parts two exact formulas.
R2_DECIMALS = 6


def draw_all(runs: pd.DataFrame, problems: pd.DataFrame, folder: Path) -> None:
    """Write figure6.png and so on. One that no finished run bears on is left out."""
    figures = {6: ranks(problems), 12: tables(runs), 13: scores(problems), 14: noise(problems)}
    for number, figure in figures.items():
        if figure is not None:
            figure.savefig(folder / f"figure{number}.png", dpi=90)


def pareto_levels(points: np.ndarray) -> np.ndarray:
    """0 for the points that none dominates, 1 for those left undominated without them, ..."""
    pairs = points[:, None] - points[None]
    dominates = (pairs <= 0).all(axis=2) & (pairs < 0).any(axis=2)
    levels, left = np.zeros(len(points), int), np.ones(len(points), bool)
    while (left := dominates[left].any(axis=0)).any():
        levels += left
    return levels


def median_ranks(problems: pd.DataFrame) -> pd.DataFrame:
    """Each algorithm's median rank in R² and in size, on the data sets that all of them have."""
    sized = problems[problems["ours"] | problems["size"].notna()]
    entrants = sized.groupby("dataset")["algorithm"].transform("size")
    sized = sized[entrants == entrants.max()]
    costs = pd.DataFrame({"r2": -sized["r2"].round(R2_DECIMALS), "size": sized["size"]})
    places = costs.groupby(sized["dataset"]).rank(na_option="bottom")
    return places.groupby(sized["algorithm"]).median()


def ranks(problems: pd.DataFrame) -> Figure | None:
    """Figure 6: rank in size against rank in accuracy, with no noise. Lines join Pareto levels."""
    groups = _groups(problems[problems["noise"] == 0])
    if not groups:
        return None
    figure = Figure(figsize=(4.6 * len(groups), 4.8), layout="constrained")
    for panel, (name, own) in zip(_row(figure, len(groups)), groups.items(), strict=True):
        points = median_ranks(own).sort_values(["r2", "size"])
        for level, front in points.groupby(pareto_levels(points.to_numpy())):
            panel.plot(front["r2"], front["size"], "o-", color=f"C{level}", linewidth=1)
        ours = set(own["algorithm"][own["ours"]])
        for point, names in points.groupby(["r2", "size"]).groups.items():
            weight = "bold" if ours & set(names) else "normal"
            style = {"textcoords": "offset points", "size": 7, "weight": weight}
            panel.annotate("\n".join(names), point, (4, 3), **style)
        panel.set(title=TITLES[name], xlabel="median rank in test R²", ylabel="median rank in size")
        panel.margins(0.2, 0.08)
    return figure


def tables(runs: pd.DataFrame) -> Figure | None:
    """Figure 12: the data sets' number, widths and lengths."""
    shapes = (
        runs.reindex(columns=["dataset", "columns", "rows"]).dropna().drop_duplicates("dataset")
    )
    groups = _groups(shapes.assign(group=shapes["dataset"].map(group)))
    if not groups:
        return None
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    counts, widths, lengths = _row(figure, 3)
    titles = [TITLES[name] for name in groups]
    counts.bar_label(counts.bar(titles, [len(own) for own in groups.values()]))
    counts.set_ylabel("data sets")
    counts.margins(y=0.12)
    for panel, measure in ((widths, "columns"), (lengths, "rows")):
        panel.boxplot([own[measure] for own in groups.values()], tick_labels=titles)
        panel.set_ylabel(measure)
    lengths.set_yscale("log")
    return figure


def scores(problems: pd.DataFrame) -> Figure:
    """Figure 13: accuracy, size and time, with 95% bootstrap intervals over the data sets."""
    groups = _groups(problems)
    heights = [own["algorithm"].nunique() + 4 for own in groups.values()]
    figure = Figure(figsize=(10, 0.5 + 0.19 * sum(heights)), layout="constrained")
    rows = figure.subplots(len(groups), 3, sharey="row", squeeze=False, height_ratios=heights)
    levels = sorted(problems["noise"].unique())
    for row, (name, own) in zip(rows, groups.items(), strict=True):
        accuracy = ("accurate", np.mean, f"share with R² > {ACCURATE}")
        if name == "blackbox":
            accuracy = ("r2", np.median, "median test R², from 0")
        own = own.assign(r2=own["r2"].clip(lower=0))
        cleanest = own[own["noise"] == own["noise"].min()]
        order = cleanest.groupby("algorithm")[accuracy[0]].apply(accuracy[1]).rename("score")
        order = pd.concat([order, own.groupby("algorithm")["r2"].median()], axis=1)
        order = order.sort_values(["score", "r2"], na_position="first").index
        measures = (
            accuracy,
            ("size", np.mean, "mean size"),
            ("seconds", np.median, "median seconds"),
        )
        for panel, (measure, statistic, label) in zip(row, measures, strict=True):
            for (algorithm, level), values in own.groupby(["algorithm", "noise"])[measure]:
                index = levels.index(level)
                place = order.get_loc(algorithm) + 0.18 * ((len(levels) - 1) / 2 - index)
                _interval(panel, values.dropna().to_numpy(float), statistic, place, index)
            panel.set_xlabel(label)
            panel.grid(alpha=0.25)
        for panel in row[1:]:
            if panel.lines:
                panel.set_xscale("log")
                low, high = np.log10(np.abs(panel.get_xlim()))
                panel.set_xlim(10 ** np.floor(low), 10 ** np.ceil(high))
                panel.tick_params(which="minor", labelbottom=False)
        row[0].set(ylabel=TITLES[name], xlim=(-0.03, 1.03))
        ours = set(own["algorithm"][own["ours"]])
        for tick in row[0].set_yticks(range(len(order)), order, size=8):
            tick.label1.set_weight("bold" if tick.label1.get_text() in ours else "normal")
    keys = [_key(f"noise {level:g}", f"C{i}", i) for i, level in enumerate(levels)]
    figure.legend(handles=keys, loc="outside upper center", ncols=len(keys))
    return figure


def noise(problems: pd.DataFrame) -> Figure | None:
    """Figure 14: accuracy against size on the known laws, as the noise grows."""
    sized = problems[problems["group"] != "blackbox"]
    sized = sized[sized.groupby("algorithm")["size"].transform("count") > 0]
    groups = _groups(sized)
    if not groups:
        return None
    figure = Figure(figsize=(4 * len(groups) + 2, 3.8), layout="constrained")
    levels = sorted(sized["noise"].unique())
    colours = {name: f"C{i}" for i, name in enumerate(sized["algorithm"].unique())}
    for panel, (name, own) in zip(_row(figure, len(groups)), groups.items(), strict=True):
        means = own.groupby(["algorithm", "noise"], as_index=False)[["size", "accurate"]].mean()
        for algorithm, path in means.groupby("algorithm"):
            panel.plot(path["size"], path["accurate"], color=colours[algorithm], linewidth=1)
            for _, level, size, accurate in path.itertuples(index=False):
                panel.plot(size, accurate, _marker(levels.index(level)), color=colours[algorithm])
        panel.set(title=TITLES[name], xlabel="mean size", ylabel=f"share with R² > {ACCURATE}")
        panel.set(xlim=(0, None), ylim=(None, 1.02))
    keys = [Line2D([], [], color=colour, label=name) for name, colour in colours.items()]
    keys += [_key(f"noise {level:g}", "grey", i) for i, level in enumerate(levels)]
    figure.legend(handles=keys, loc="outside right center", fontsize=8)
    return figure


def _groups(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {name: own for name in GROUPS if len(own := table[table["group"] == name])}


def _row(figure: Figure, panels: int) -> list[Axes]:
    return list(figure.subplots(1, panels, squeeze=False)[0])


def _marker(index: int) -> str:
    return MARKERS[index % len(MARKERS)]


def _key(label: str, colour: str, index: int) -> Line2D:
    return Line2D([], [], color=colour, marker=_marker(index), linestyle="", label=label)


def _interval(
    panel: Axes, values: np.ndarray, statistic: Callable, place: float, index: int
) -> None:
    if len(values):
        resamples = np.random.default_rng(0).choice(values, (RESAMPLES, len(values)))
        ends = np.quantile(statistic(resamples, axis=1), [0.025, 0.975])
        panel.plot(ends, [place, place], color=f"C{index}", linewidth=1)
        panel.plot(statistic(values), place, _marker(index), color=f"C{index}", markersize=4)
