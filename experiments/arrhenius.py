"""How often 25 noisy rates against °C give Arrhenius's law, with no template or guess.

    python -m experiments.arrhenius

Each seed draws an activation energy of 40 to 100 kJ/mol, and a span of 50 to 90 degrees that starts
between 0 and 40 °C. The noise is 3% of the rate. The search has its default settings.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.constants import R, zero_Celsius

from snip_jax import SNIPRegressor

ROWS, NOISE, TOLERANCE = 25, 0.03, 0.05


def activation_energy(celsius: np.ndarray, rate: np.ndarray) -> float | None:
    """The energy of a curve that is exactly A*exp(-E/(R*T)), in whatever way it is written."""
    if not (rate > 0).all():
        return None
    (slope, _), (misfit,), *_ = np.polyfit(1 / (celsius + zero_Celsius), np.log(rate), 1, full=True)
    return -slope * R if misfit < 1e-16 else None


def trial(seed: int) -> tuple[bool, bool]:
    """Whether the law is on the front, and whether it is the chosen formula."""
    rng = np.random.default_rng(seed)
    energy = rng.uniform(40e3, 100e3)
    celsius = (rng.uniform(0, 40) + np.linspace(0, rng.uniform(50, 90), ROWS)).round(1)
    rate = 10 ** rng.uniform(5, 13) * np.exp(-energy / (R * (celsius + zero_Celsius)))
    X, y = pd.DataFrame({"T [°C]": celsius}), rate * rng.normal(1, NOISE, ROWS)
    estimator = SNIPRegressor(random_state=seed).fit(X, y)
    found = [
        activation_energy(celsius, estimator.predict(X, i)) for i in estimator.equations_.index
    ]
    right = [each is not None and abs(each / energy - 1) <= TOLERANCE for each in found]
    print(f"{seed:3}  E/R = {energy / R:6.0f} K  {estimator.law_.rounded()}")
    return any(right), right[estimator.law_.chosen]


def main() -> None:
    """Print each answer, and the counts."""
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--seeds", type=int, default=30)
    seeds = arguments.parse_args().seeds
    on_front, chosen = np.sum([trial(seed) for seed in range(seeds)], axis=0)
    print(f"Of {seeds} seeds, the law is on the front for {on_front}, and chosen for {chosen}.")


if __name__ == "__main__":
    main()
