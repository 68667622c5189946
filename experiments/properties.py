"""Property prediction: Tables 1 and 2 and Figures 2, 3, 7 and 8 of the paper, and a linear probe.

python -m experiments.properties --out runs/properties [--size paper] [--figures DIR]

Each result goes into OUT/results.json as it comes, and the test formulas' latents into
OUT/latents.npz. A second run skips what is there, so it can draw the figures without training.
"""

import io
import json
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import jax
import numpy as np
import typer
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score

import snip_jax
from experiments import property_figures
from snip_jax.data.features import rows_read
from snip_jax.data.paper_prior import clustered_points
from snip_jax.data.properties import PROPERTIES, draw_examples
from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.tree import Formula
from snip_jax.model.pretrained import Model
from snip_jax.model.weights import write_whole
from snip_jax.predictor.estimator import ENCODERS, PropertyPredictor

VERSION = 1
TOLERANCE = 0.1


@dataclass(frozen=True)
class Size:
    """The numbers of training examples, the largest of which makes the table, and the effort."""

    examples: Sequence[int]
    tests: int
    max_steps: int
    batch_size: int
    learning_rates: Sequence[float]


SIZES = {
    "smoke": Size((20, 60), 40, 20, 8, (1e-3,)),
    "small": Size((100, 1000, 10_000), 1000, 1200, 64, (1e-3,)),
    "paper": Size((100, 1000, 10_000), 1000, 2000, 128, (2e-4, 1e-3)),
}


def scores(truth: np.ndarray, predicted: np.ndarray | float) -> dict[str, float]:
    """The NMSE, and the share of errors within a tenth of the true values' range."""
    errors = predicted - truth
    return {
        "nmse": float(np.mean(errors**2) / truth.var()),
        "accuracy": float(np.mean(np.abs(errors) <= TOLERANCE * np.ptp(truth))),
    }


def floors(formulas: list[Formula], rows: int, rng: np.random.Generator) -> dict[str, float]:
    """The least NMSE that a predictor can have, as a property also depends on the points drawn."""
    measured = []
    for formula in formulas:
        tables = [clustered_points(rng, 1, rows) for _ in range(8)]
        sound = [(X, y) for X in tables if (np.abs(y := evaluate(formula, X)) <= 1e100).all()]
        if len(sound) > 1:
            measured.append(np.array([[p(X, y) for p in PROPERTIES.values()] for X, y in sound]))
    within = np.mean([values.var(axis=0, ddof=1) for values in measured], axis=0)
    overall = np.var([values[0] for values in measured], axis=0)
    return dict(zip(PROPERTIES, (within / overall).tolist(), strict=True))


def typed_probe(
    model: Model, latents: np.ndarray, values: np.ndarray, tests: list[Formula], truth: np.ndarray
) -> dict[str, float]:
    """A ridge regression's R² on the test formulas, as drawn and as SymPy prints them."""
    probe = RidgeCV(np.logspace(-4, 3, 15)).fit(latents.astype(float), values)
    typed, refused = np.full(len(tests), values.mean()), 0
    for index, formula in enumerate(tests):
        try:
            typed[index] = probe.predict([model.encode_formula(str(formula))])[0]
        except ValueError:  # The text is too long for the model, and scores as the mean does.
            refused += 1
    drawn = probe.score(model.encode_formulas(tests), truth)
    return {"drawn_r2": float(drawn), "typed_r2": float(r2_score(truth, typed)), "refused": refused}


def run(model: Model, size: Size, seed: int, results: dict[str, Any], out: Path) -> None:
    """Add to `results` what it lacks, the largest training sets first, saving after each."""
    fits = [
        (count, name, encoder)
        for count in sorted(size.examples, reverse=True)
        for name in PROPERTIES
        for encoder in ENCODERS
    ]
    done = {(fit["examples"], fit["property"], fit["encoder"]) for fit in results["fits"]}
    if done.issuperset(fits) and "probe" in results:
        return
    rng, most = np.random.default_rng(seed), max(size.examples)
    tests, truths = draw_examples(model.data, size.tests, seed=rng)
    formulas, values = draw_examples(model.data, most, seed=rng)
    tokens, test_tokens = (np.stack([*map(model.tokens, group)]) for group in (formulas, tests))
    arrays = dict(np.load(out / "latents.npz")) if done else dict(truths)
    results["chance"] = {name: scores(truth, truth.mean()) for name, truth in truths.items()}
    for count, name, encoder in (fit for fit in fits if fit not in done):
        start = time.perf_counter()
        predictor = PropertyPredictor(
            model,
            encoder,
            learning_rates=size.learning_rates,
            max_steps=size.max_steps,
            batch_size=size.batch_size,
            random_state=seed,
        ).fit(tokens[:count], values[name][:count])
        if count == most:
            arrays[f"{name}.{encoder}"] = predictor.encode(test_tokens).astype(np.float16)
            np.savez(buffer := io.BytesIO(), **arrays)
            write_whole(out / "latents.npz", buffer.getvalue())
        fit = {"examples": count, "property": name, "encoder": encoder}
        fit |= scores(truths[name], predictor.predict(test_tokens))
        fit |= {"validation_nmse": predictor.validation_nmse_, "steps": predictor.steps_}
        fit |= {"learning_rate": predictor.learning_rate_, "device": jax.devices()[0].device_kind}
        results["fits"].append(fit | {"seconds": round(time.perf_counter() - start, 1)})
        _save(results, out)
        print(f"{name}, {encoder}, {count} examples: NMSE {fit['nmse']:.3f}", flush=True)
    latents = model.encode_formulas(formulas)
    results["floor"] = floors(tests, rows_read(model.data), rng)
    results["probe"] = typed_probe(
        model, latents, values["upwardness"], tests, truths["upwardness"]
    )
    _save(results, out)


def _save(results: dict[str, Any], out: Path) -> None:
    write_whole(out / "results.json", json.dumps(results, indent=1).encode())


def report(results: dict[str, Any]) -> str:
    """Markdown: each cell is the NMSE and the accuracy."""
    rows = {"chance": results["chance"]}
    for fit in results["fits"]:
        rows.setdefault(f"{fit['encoder']}, {fit['examples']:,}", {})[fit["property"]] = fit
    lines = [["", *PROPERTIES], ["---"] * (len(PROPERTIES) + 1)]
    for label, row in rows.items():
        lines.append([label, *("{nmse:.3f}, {accuracy:.1%}".format(**row[p]) for p in PROPERTIES)])
    lines.append(["floor", *(f"{results['floor'][name]:.3f}" for name in PROPERTIES)])
    probe = (
        "\nLinear probe of upwardness: R² {drawn_r2:.3f} as drawn, {typed_r2:.3f} typed in "
        "({refused} refused)".format(**results["probe"])
    )
    return "\n".join([*(f"| {' | '.join(line)} |" for line in lines), probe])


def main(
    out: Annotated[Path, typer.Option(help="The folder for the results.")],
    size: Annotated[str, typer.Option(help="smoke, small (two cores) or paper (a GPU).")] = "small",
    examples: Annotated[
        list[int] | None, typer.Option(min=5, help="A number of training examples; repeat it.")
    ] = None,
    figures: Annotated[Path | None, typer.Option(help="Draw the figures in this folder.")] = None,
    model: Annotated[str, typer.Option(help="Weights for one variable.")] = "1d",
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Predict four properties from formulas, with the encoder frozen, fine-tuned and untrained."""
    if size not in SIZES:
        raise typer.BadParameter(f"use one of {', '.join(SIZES)}.", param_hint="--size")
    chosen = replace(SIZES[size], examples=sorted(set(examples or SIZES[size].examples)))
    try:
        network = snip_jax.load(model)
        out.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        raise typer.BadParameter(str(error)) from None
    if network.data.max_variables != 1:
        raise typer.BadParameter("use weights for one variable, such as 1d.", param_hint="--model")
    settings = json.loads(json.dumps({"model": model, "seed": seed, **asdict(chosen)}))
    results = {"version": VERSION, "settings": settings, "fits": []}
    if (out / "results.json").exists():
        results = json.loads((out / "results.json").read_text())
        if (results.get("version"), results.get("settings")) != (VERSION, settings):
            raise typer.BadParameter("it holds a run with other settings.", param_hint="--out")
    run(network, chosen, seed, results, out)
    print(report(results))
    if figures:
        property_figures.draw(network, results, dict(np.load(out / "latents.npz")), figures)


if __name__ == "__main__":
    typer.run(main)
