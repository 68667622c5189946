"""The latent space: the maps of Figures 9 to 11 of the paper, and the interpolation of Figure 5.

python -m experiments.latent_space --figures DIR [--size paper] [--between FORMULA FORMULA]

It also prints how well a point's nearest neighbours in the latent space predict its colour.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from matplotlib.figure import Figure
from matplotlib.patches import ConnectionPatch
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin, r2_score
from sklearn.neighbors import NearestNeighbors

import snip_jax
from experiments.drawing import TITLES, embed, paint, save
from snip_jax.data.generator import Pair, draw_pair
from snip_jax.data.properties import mean_of_y, non_convexity, sorted_curve
from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.operators import Op
from snip_jax.formula.parser import parse
from snip_jax.formula.tree import Formula
from snip_jax.model.pretrained import Model

# The functions on a map. The paper does not give its number.
SIZES = {"smoke": 40, "small": 1500, "paper": 10_000}
NEIGHBOURS = 10
INSETS = 8
# Appendix D: a function's class is that of the first of these operators that it has.
CLASSES = {
    Op.ARCTAN: "arctan",
    Op.TAN: "tan",
    Op.EXP: "exp",
    Op.SQRT: "sqrt",
    Op.INV: "inv",
    Op.COS: "sin",
    Op.SIN: "sin",
    Op.POW3: "polynomial",
    Op.POW2: "polynomial",
}
ENDS = (("x0**2", "x0**3"), ("exp(1.5*x0)", "exp(-1.5*x0)"), ("sin(3*x0)", "x0"))
SHARES = np.linspace(0, 1, 5)
SAMPLES = 32
# Evenly spaced, with mean 0 and variance 1 like the prior's inputs.
GRID = np.linspace(-(3**0.5), 3**0.5, 200)[:, None]


def operator_class(formula: Formula) -> str:
    """The name of the formula's leading operator."""
    ops = set(formula.nodes["op"].tolist())
    default = "other" if ops & {Op.ABS, Op.LOG} else "polynomial"
    return next((name for op, name in CLASSES.items() if op in ops), default)


def agreement(latents: np.ndarray, values: np.ndarray) -> str:
    """How well each point's nearest neighbours predict its value."""
    near = values[NearestNeighbors(n_neighbors=NEIGHBOURS).fit(latents).kneighbors()[1]]
    if values.dtype.kind != "U":
        return f"R² {r2_score(values, near.mean(axis=1)):.2f}"
    chance = np.sum((np.unique(values, return_counts=True)[1] / len(values)) ** 2)
    return f"{np.mean(near == values[:, None]):.0%} share its class (chance {chance:.0%})"


def coloured_maps(title: str, latents: np.ndarray, colours: dict[str, list]) -> Figure:
    """One map in several colourings."""
    figure = Figure((4.7 * len(colours), 3.9), layout="constrained")
    figure.suptitle(title)
    places = embed(latents)
    for axes, (label, values) in zip(
        figure.subplots(1, len(colours)), colours.items(), strict=True
    ):
        paint(axes, places, np.array(values), label)
        print(f"{title}, {label}: {agreement(latents, np.array(values))}")
    return figure


def annotated_map(latents: np.ndarray, pairs: list[Pair]) -> Figure:
    """Figure 10: the symbolic latents, and the function at the centre of each of a few regions."""
    places, values = embed(latents), np.array([non_convexity(pair.X, pair.y) for pair in pairs])
    print(f"Symbolic latents, {TITLES['non_convexity']}: {agreement(latents, values)}")
    figure = Figure((10, 6), layout="constrained")
    grid = figure.add_gridspec(INSETS // 2, 3, width_ratios=(1, 3.6, 1))
    chart = figure.add_subplot(grid[:, 1], title="Symbolic latents")
    paint(chart, places, values, TITLES["non_convexity"], side="bottom")
    centres = KMeans(INSETS, random_state=0).fit(places).cluster_centers_
    shown = pairwise_distances_argmin(centres, places)
    for column, half in zip((0, 2), np.split(shown[places[shown, 0].argsort()], 2), strict=True):
        for row, index in enumerate(half[np.argsort(-places[half, 1])]):
            axes = figure.add_subplot(grid[row, column], xticks=[], yticks=[])
            axes.plot(*sorted_curve(pairs[index].X, pairs[index].y))
            axes.set_title(f"{values[index]:.2f}", fontsize="medium")
            edge = (0 if column else 1, 0.5)
            line = ConnectionPatch(edge, places[index], axes.transAxes, chart.transData)
            figure.add_artist(line).set(color="0.3", linewidth=0.7, in_layout=False)
    return figure


def curve(formula: Formula) -> np.ndarray | None:
    """The formula on the grid, scaled to (0, 1); None if it is flat or not finite there."""
    y = evaluate(formula, GRID)
    return (y - y.min()) / np.ptp(y) if (np.abs(y) < 1e100).all() and np.ptp(y) else None


def interpolate(model: Model, source: np.ndarray, destination: np.ndarray) -> list[Formula | None]:
    """Formulas along the line between two curves' latents. No constant is fitted.

    Of each latent's samples, it keeps the one whose own table is encoded nearest to that latent.
    """
    first, last = model.encode_tables([(GRID, source), (GRID, destination)])
    latents = first + SHARES[:, None] * (last - first)
    if model.config.cosine:
        latents /= np.linalg.norm(latents, axis=1, keepdims=True)
    chosen: list[Formula | None] = []
    for latent, samples in zip(latents, model.decode_latents(latents, SAMPLES), strict=True):
        sound = {sample: y for sample in samples if (y := curve(sample)) is not None}
        misses = np.linalg.norm(
            model.encode_tables((GRID, y) for y in sound.values()) - latent, axis=1
        )
        chosen.append(list(sound)[misses.argmin()] if sound else None)
    return chosen


def interpolations(model: Model, ends: list[tuple[str, str]]) -> Figure:
    """Figure 5: a row for each pair of formulas."""
    figure = Figure((10, 0.5 + 1.8 * len(ends)), layout="constrained")
    panels = figure.subplots(len(ends), len(SHARES), squeeze=False)
    for row, texts in zip(panels, ends, strict=True):
        source, destination = (curve(parse(text)) for text in texts)
        if source is None or destination is None:
            raise ValueError("Both formulas must be finite and not flat for x0 from -1.74 to 1.74.")
        row[0].set_ylabel(" to\n".join(texts), parse_math=False)
        formulas = interpolate(model, source, destination)
        for axes, share, formula in zip(row, SHARES, formulas, strict=True):
            axes.set(xticks=[], yticks=[])
            axes.plot(GRID, source, "C0--", linewidth=1, label="source")
            axes.plot(GRID, destination, "C1--", linewidth=1, label="destination")
            if formula is not None:
                axes.plot(GRID, curve(formula), "C2", linewidth=2, label="decoded")
            print(f"{' to '.join(texts)}, at {share:.2f}: {formula}")
    for axes, share in zip(panels[0], SHARES, strict=True):
        axes.set_title(f"{share:.0%} of the way")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def main(
    figures: Annotated[Path, typer.Option(help="Draw the figures in this folder.")],
    size: Annotated[str, typer.Option(help="smoke, small (two cores) or paper.")] = "small",
    between: Annotated[
        tuple[str, str] | None, typer.Option(help="Only interpolate, between two formulas in x0.")
    ] = None,
    model: Annotated[str, typer.Option(help="Weights for one variable.")] = "1d",
    wide_model: Annotated[str, typer.Option(help="Weights for Figure 11.")] = "paper_small",
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Draw both encoders' t-SNE maps, and decode the latents between two functions."""
    if size not in SIZES:
        raise typer.BadParameter(f"use one of {', '.join(SIZES)}.", param_hint="--size")
    try:
        narrow, wide = snip_jax.load(model), snip_jax.load(wide_model)
        if narrow.data.max_variables != 1:
            raise ValueError("--model needs weights for one variable, such as 1d.")
        ends = [between] if between else list(ENDS)
        save(interpolations(narrow, ends), figures / "interpolation.png")
    except (OSError, ValueError) as error:
        raise typer.BadParameter(str(error)) from None
    if between:
        return
    rng = np.random.default_rng(seed)

    pairs = [draw_pair(narrow.data, rng) for _ in range(SIZES[size])]
    colours = {
        "Nodes": [len(pair.formula) for pair in pairs],
        "Operator": [operator_class(pair.formula) for pair in pairs],
    }
    latents = narrow.encode_tables((pair.X, pair.y) for pair in pairs)
    save(coloured_maps("Numeric latents", latents, colours), figures / "numeric_map.png")
    latents = narrow.encode_formulas(pair.formula for pair in pairs)
    save(annotated_map(latents, pairs), figures / "symbolic_map.png")

    pairs = [draw_pair(wide.data, rng) for _ in range(SIZES[size])]
    colours = {
        "Variables": [pair.X.shape[1] for pair in pairs],
        TITLES["mean_of_y"]: [mean_of_y(pair.X, pair.y) for pair in pairs],
        "Operator": [operator_class(pair.formula) for pair in pairs],
    }
    latents = wide.encode_formulas(pair.formula for pair in pairs)
    title = f"Symbolic latents of up to {wide.data.max_variables} variables"
    save(coloured_maps(title, latents, colours), figures / "wide_map.png")


if __name__ == "__main__":
    typer.run(main)
