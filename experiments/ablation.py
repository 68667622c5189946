"""What the network adds to the search, at equal wall-clock time on one core.

    python -m experiments.ablation --data ../shared [--time 10] [--seeds 0,1,2] [--suite hard]

Four variants take turns on each problem: the default; plain sampling in place of the swarm; another
table's latent in place of this one's; and no network. Each seed makes 100 new hard problems, and
new rows for the public ones. Any other flag goes to `python -m experiments.benchmark`.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import stats

from experiments.benchmark.__main__ import parse_arguments, run_all

VARIANTS = ("snip", "snip-sampling", "snip-other-latent", "snip-no-model")


def paired_gain(first: pd.Series, second: pd.Series) -> str:
    """How many more problems in 100 the first recovers, with a paired 95% interval."""
    gains = 100 * (first.astype(float) - second.astype(float)).dropna()
    reach = stats.t.ppf(0.975, len(gains) - 1) * gains.sem()
    return f"{gains.mean():+.1f} ({gains.mean() - reach:+.1f} to {gains.mean() + reach:+.1f})"


def report(runs: pd.DataFrame) -> pd.DataFrame:
    """For the hard problems, the public ones and all: each variant's misses, and what they cost."""
    runs = runs.assign(recovered=runs["miss"] == "")
    table = runs.pivot(index=["suite", "seed", "problem"], columns="method", values="recovered")
    hard = table.index.get_level_values("suite") == "hard"
    groups = {"hard": table[hard], "public": table[~hard], "all": table}
    rows = [
        {
            "problems": name,
            "variant": method,
            "runs": group[method].count(),
            "misses": int(np.sum(group[method].eq(False))),
            "the default's gain, in points": paired_gain(group["snip"], group[method]),
        }
        for name, group in groups.items()
        for method in VARIANTS
        if method in group and len(group) > 1
    ]
    return pd.DataFrame(rows).set_index(["problems", "variant"])


def main(argv: list[str] | None = None) -> None:
    """Run what is missing, and print the table."""
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--seeds", default="0,1,2")
    own, others = parser.parse_known_args(argv)
    defaults = ["--suite", "hard,feynman,strogatz,classic", "--methods", ",".join(VARIANTS)]
    defaults += ["--out", "results/ablation.jsonl"]
    runs = [
        run_all(parse_arguments([*defaults, *others, "--seed", s])) for s in own.seeds.split(",")
    ]
    print(report(pd.concat(runs)).to_string())


if __name__ == "__main__":
    main()
