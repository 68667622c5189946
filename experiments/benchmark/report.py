"""The summary, the misses and the two plots, from one row for each run."""

from pathlib import Path

import numpy as np
import pandas as pd

ACCURATE = 0.999


def summary(runs: pd.DataFrame) -> pd.DataFrame:
    """One row for each suite and method. A run that left no usable formula has the worst R²."""
    runs = runs.assign(
        found=_found(runs),
        in_1s=_found(runs) & (runs["seconds"] <= 1),
        r2=runs["r2"].astype(float).fillna(-np.inf),
    )
    table = runs.groupby(["suite", "method"], sort=False).agg(
        problems=("problem", "size"),
        recovered=("found", "sum"),
        share=("found", "mean"),
        within_1s=("in_1s", "sum"),
        accurate=("r2", lambda r2: np.mean(r2 > ACCURATE)),
        median_r2=("r2", np.median),
        mean_size=("size", "mean"),
        median_seconds=("seconds", "median"),
        max_seconds=("seconds", "max"),
    )
    lawless = table.index.get_level_values("suite").isin(runs["suite"][runs["law"].isna()])
    for column in ("recovered", "share", "within_1s"):
        table[column] = table[column].mask(lawless)
    return table.rename(columns={"accurate": f"r2>{ACCURATE}"})


def by_kind(runs: pd.DataFrame) -> pd.DataFrame:
    """Each method's recoveries for each kind of law, hardest kind first."""
    laws = runs.assign(found=_found(runs)).dropna(subset="law")
    table = laws.pivot_table("found", ["suite", "kind"], "method", aggfunc="sum")
    counts = laws.groupby(["suite", "kind"])["problem"].nunique()
    return table.assign(of=counts).loc[(table.sum(axis=1) / counts).sort_values().index]


def misses(runs: pd.DataFrame) -> str:
    """Each miss, with the law above the formula that was found instead."""
    missed = runs[runs["miss"] != ""].sort_values(["method", "suite", "kind"], kind="stable")
    return "\n".join(
        f"{run.method} {run.problem}: {run.miss}, R² {float(run.r2 or np.nan):.7g}\n"
        f"    law   {run.law}\n    found {run.formula}"
        for run in missed.itertuples()
    )


def draw(runs: pd.DataFrame, path: Path) -> None:
    """For each suite, the share recovered by a given time, and median R² against mean size."""
    from matplotlib.figure import Figure

    table = summary(runs)
    suites = runs["suite"].unique()
    colours = {method: f"C{i}" for i, method in enumerate(runs["method"].unique())}
    figure = Figure(figsize=(10, 3.4 * len(suites)), layout="constrained")
    axes = figure.subplots(len(suites), 2, squeeze=False)
    for suite, (left, right) in zip(suites, axes, strict=True):
        for method, own in runs[runs["suite"] == suite].groupby("method", sort=False):
            times = np.sort(own["seconds"][_found(own)])
            steps = [runs["seconds"].min(), *times, runs["seconds"].max()]
            shares = 100 * np.array([*range(len(times) + 1), len(times)]) / len(own)
            left.step(steps, shares, where="post", color=colours[method])
            score = table.loc[suite, method]
            right.scatter(
                *score[["mean_size", "median_r2"]].round(4), c=colours[method], label=method
            )
        left.set(title=suite, xscale="log", ylim=(-2, 102))
        left.set(xlabel="seconds until the answer", ylabel="recovered (%)")
        left.set_visible(bool(runs["law"][runs["suite"] == suite].notna().any()))
        right.set(title=suite, xlabel="mean size", ylabel="median test R²")
        right.ticklabel_format(useOffset=False)
        right.legend()
    figure.savefig(path, dpi=120)


def _found(runs: pd.DataFrame) -> pd.Series:
    return runs["law"].notna() & (runs["miss"] == "")
