"""The figures of `experiments.properties`."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from experiments.drawing import TITLES, embed, paint, save
from snip_jax.data.generator import draw_pair
from snip_jax.data.properties import PROPERTIES, directions, sorted_curve, turns
from snip_jax.model.pretrained import Model

ENCODER_TITLES = {"scratch": "From scratch", "frozen": "Frozen", "finetuned": "Fine-tuned"}


def draw(
    model: Model, results: dict[str, Any], arrays: dict[str, np.ndarray], folder: Path
) -> None:
    """Write all three."""
    save(gallery(model), folder / "properties.png")
    save(learning_curves(results), folder / "property_examples.png")
    save(maps(arrays), folder / "property_maps.png")


def gallery(model: Model) -> Figure:
    """Figure 7: for each property, the functions nearest to five evenly spaced values."""
    rng = np.random.default_rng(0)
    curves = [sorted_curve(*draw_pair(model.data, rng)[2:]) for _ in range(300)]
    figure = Figure((10, 7), layout="constrained")
    for row, (name, measure) in zip(figure.subplots(4, 5), PROPERTIES.items(), strict=True):
        values = np.array([measure(x, y) for x, y in curves])
        row[0].set_ylabel(TITLES[name])
        for axes, aim in zip(row, np.linspace(*np.quantile(values, [0.03, 0.97]), 5), strict=True):
            nearest = np.abs(values - aim).argmin()
            x, y = curves[nearest]
            axes.set(title=f"{values[nearest]:.2f}", xticks=[], yticks=[])
            axes.plot(x, y, color="0.6", linewidth=1, zorder=0)
            if name == "non_convexity":
                bends = np.diff(np.diff(y) / np.diff(x))
                concave = bends < -1e-8
                axes.scatter(x[1:-1], y[1:-1], 5, np.where(concave, "C1", "C0"))
            elif name == "upwardness":
                colours = np.array(["C1", "C7", "C0"])[directions(y).astype(int) + 1]
                axes.scatter(x[1:], y[1:], 5, colours)
            elif name == "mean_of_y":
                axes.scatter(x, y, 5, "C0")
                axes.axhline(y.mean(), color="C1")
            else:
                axes.scatter(x[turns(y)], y[turns(y)], 9, "C3")
    return figure


def learning_curves(results: dict[str, Any]) -> Figure:
    """Figure 3, for all four properties."""
    figure = Figure((11, 3), layout="constrained")
    panels = figure.subplots(1, 4, sharey=True)
    for axes, name in zip(panels, PROPERTIES, strict=True):
        for encoder, label in ENCODER_TITLES.items():
            points = sorted(
                (fit["examples"], 1 - fit["nmse"])
                for fit in results["fits"]
                if (fit["property"], fit["encoder"]) == (name, encoder)
            )
            axes.semilogx(*zip(*points, strict=True), "o-", label=label)
        axes.axhline(1 - results["floor"][name], color="0.5", linestyle=":", label="Best possible")
        axes.set(title=TITLES[name], xlabel="training examples")
    panels[0].set_ylabel("test R²")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def maps(arrays: dict[str, np.ndarray]) -> Figure:
    """Figure 8, whose first two rows are Figure 2."""
    figure = Figure((9, 10), layout="constrained")
    panels = figure.subplots(4, 3)
    frozen = embed(arrays["upwardness.frozen"])  # the same encoder for every property
    for row, name in zip(panels, PROPERTIES, strict=True):
        for axes, encoder in zip(row, ENCODER_TITLES, strict=True):
            places = frozen if encoder == "frozen" else embed(arrays[f"{name}.{encoder}"])
            paint(axes, places, arrays[name], TITLES[name] if axes is row[-1] else None)
    for axes, title in zip(panels[0], ENCODER_TITLES.values(), strict=True):
        axes.set_title(title)
    return figure
