"""Our finished runs beside the published ones: a table for each group, and the figures."""

from pathlib import Path

import numpy as np
import pandas as pd

from experiments.batch.fitting import ACCURATE
from experiments.batch.results import write_atomically
from experiments.srbench import datasets, figures

# SRBench's own threshold.
VERY_ACCURATE = 0.999
# SRBench counts no symbolic solutions for these, which need inverse trigonometric functions.
UNJUDGED = ("feynman_I_26_2", "feynman_I_30_5", "feynman_test_10")
KEY = ["algorithm", "dataset", "noise"]

_PUBLISHED = {
    "algorithm": "algorithm",
    "dataset": "dataset",
    "target_noise": "noise",
    "median_r2_test": "r2",
    "est_median_r2_test": "estimated_r2",
    "share_r2_gt_099": "accurate",
    "share_r2_gt_0999": "very_accurate",
    "median_r2_gt_0999": "median_very_accurate",
    "symbolic_solution_rate": "solution",
    "mean_complexity": "size",
    "median_complexity": "median_size",
    "median_seconds": "seconds",
}
_COLUMNS = {
    "problems": "problems",
    "accurate": f"R²>{ACCURATE}",
    "very_accurate": f"R²>{VERY_ACCURATE}",
    "solution": "symbolic",
    "r2": "median R²",
    "size": "mean size",
    "binary_size": "binary size",
    "seconds": "median seconds",
}
_CAVEATS = """\
Published rows cover only the data sets and noise levels that were run here. They come from other
hardware and far longer budgets: compare the seconds. Published sizes are each method's own node
count, for which "binary size" is the like. A ~ marks R² estimated from a published median RMSE.
The published results lack E2E, and SRBench's own baselines at noise 0.1. Those baselines have no
sizes or times on Feynman and Strogatz, so Figures 6 and 14 leave them out there."""


def read_published(path: Path) -> pd.DataFrame:
    """A row for each algorithm, data set and noise level."""
    table = pd.read_csv(path)
    if missing := sorted(set(_PUBLISHED) - set(table)):
        raise ValueError(f"{path} lacks the columns {missing}: docs/srbench.md has the format.")
    table = table[list(_PUBLISHED)].rename(columns=_PUBLISHED)
    estimated = table["r2"].isna()
    r2 = table["r2"].fillna(table.pop("estimated_r2"))
    return table.assign(
        algorithm=table["algorithm"].mask(estimated, table["algorithm"] + "~"),
        r2=r2,
        accurate=table["accurate"].fillna((r2 > ACCURATE).astype(float)),
        very_accurate=table["very_accurate"].fillna(table["median_very_accurate"]),
        size=table["size"].fillna(table["median_size"]),
        ours=False,
    )


def by_problem(runs: pd.DataFrame, published: pd.DataFrame | None) -> pd.DataFrame:
    """Our runs with their seeds merged, and the published rows for the same problems."""
    optional = runs.reindex(columns=["simplified_size", "solution"]).astype(float)
    table = (
        runs.assign(
            algorithm=runs["label"],
            accurate=runs["r2"] > ACCURATE,
            very_accurate=runs["r2"] > VERY_ACCURATE,
            solution=optional["solution"].fillna(0),
            size=optional["simplified_size"].fillna(runs["size"]),
        )
        .groupby(KEY, as_index=False)
        .agg(
            dict.fromkeys(["accurate", "very_accurate", "solution", "size", "binary_size"], "mean")
            | dict.fromkeys(["r2", "seconds"], "median")
        )
        .assign(ours=True)
    )
    if published is not None:
        table = pd.concat([table, published.merge(table[KEY[1:]].drop_duplicates())])
    table = table.reset_index(drop=True).assign(group=lambda t: t["dataset"].map(datasets.group))
    table["r2"] = table["r2"].fillna(-np.inf)
    table.loc[table["dataset"].isin(UNJUDGED) | (table["group"] == "blackbox"), "solution"] = np.nan
    return table


def summary(problems: pd.DataFrame) -> pd.DataFrame:
    """A row for each group, noise level and algorithm."""
    means = ["accurate", "very_accurate", "solution", "size", "binary_size"]
    table = problems.groupby(["group", "noise", "algorithm"]).agg(
        problems=("dataset", "size"),
        **{name: (name, "mean") for name in means},
        **{name: (name, "median") for name in ("r2", "seconds")},
    )
    return table[list(_COLUMNS)]


def write(runs: pd.DataFrame, published: pd.DataFrame | None, folder: Path) -> str:
    """Put the figures and summary.csv into the folder, and return the report's text."""
    problems = by_problem(runs, published)
    table = summary(problems)
    write_atomically(folder / "summary.csv", table.to_csv().encode())
    figures.draw_all(runs, problems, folder)
    parts = []
    for (group, noise), rows in table.groupby(["group", "noise"]):
        rows = rows.droplevel([0, 1]).rename_axis(None)
        if group == "blackbox":
            rows = rows.drop(columns=["accurate", "very_accurate", "solution"])
        rows = rows.sort_values(
            list(rows.columns.intersection(["accurate", "r2"])), ascending=False
        )
        text = rows.rename(columns=_COLUMNS).to_string(float_format="{:.4g}".format, na_rep="")
        parts.append(f"{group}, noise {noise:g}\n{text}")
    failed = runs[runs["failure"] != ""]
    parts.append(
        "\n".join(
            [f"{len(failed)} of {len(runs)} runs failed, and count as misses."]
            + [
                f"  {r.label} {r.dataset} {r.seed} {r.noise:g}: {r.failure}"
                for r in failed.itertuples()
            ]
        )
    )
    if unjudged := (runs.reindex(columns=["judged"])["judged"].astype(float) == 0).sum():
        parts.append(f"SymPy gave up on {unjudged} formulas, which count as no symbolic solution.")
    parts.append("--published adds the baselines." if published is None else _CAVEATS)
    return "\n\n".join([*parts, f"The figures and summary.csv are in {folder}."])
