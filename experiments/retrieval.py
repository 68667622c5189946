"""How well the two encoders agree, and how fast the decoder samples.

python -m experiments.retrieval [--data ../shared] [--model DIR]

A table retrieves its formula if no formula with other tokens has a nearer latent.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import snip_jax
from experiments.benchmark.suites import SUITES
from snip_jax.data.generator import Pair, draw_pair
from snip_jax.data.near_misses import near_miss
from snip_jax.formula.symbolic import from_sympy
from snip_jax.formula.tree import Formula
from snip_jax.model.pretrained import Model

CANDIDATES, NEAR_MISSES, LIBRARY, TOP = 256, 16, 1000, 10
PUBLIC = ("feynman", "strogatz", "classic", "measured")


def hits(model: Model, pairs: Sequence[Pair]) -> np.ndarray:
    """Whether each table retrieves its own formula from among all of them."""
    tables = model.encode_tables((pair.X, pair.y) for pair in pairs)
    tokens = np.array([model.tokens(pair.formula) for pair in pairs])
    nearest = (tables @ model.encode_tokens(tokens).T).argmax(axis=1)
    return (tokens[nearest] == tokens).all(axis=1)


def beats_near_misses(model: Model, pair: Pair, rng: np.random.Generator) -> bool | None:
    """Whether a table retrieves its formula from among near misses. None if it has too few."""
    tokens = {model.tokens(pair.formula).tobytes(): pair.formula}
    for _ in range(20 * NEAR_MISSES):
        with suppress(ValueError):
            rival = near_miss(pair.formula, pair.X.shape[1], rng)
            tokens.setdefault(model.tokens(rival).tobytes(), rival)
        if len(tokens) > NEAR_MISSES:
            scores = model.encode_formulas(tokens.values()) @ model.encode_data(pair.X, pair.y)
            return bool(scores.argmax() == 0)
    return None


def known_laws(model: Model, data: Path, suites: Sequence[str]) -> list[Pair]:
    """The suites' problems, as far as the model can read their formulas."""
    pairs = []
    for make in (make for suite in suites for make in SUITES[suite](data, 0).values()):
        problem = make().shuffled(0)
        with suppress(ValueError):
            law = problem.law
            # A measured table's formula has named parameters.
            named = sorted((each for each in law.free_symbols if each.name[0] != "x"), key=str)
            formula = from_sympy(law.subs({each: 1.1 + i / 7 for i, each in enumerate(named)}))
            pairs.append(Pair(formula, model.tokens(formula), problem.X, problem.y))
    return pairs


def match(model: Model, pairs: list[Pair], asked: int, rng: np.random.Generator) -> str:
    """`snip match` on the first `asked` pairs, with all their formulas as its library."""
    lines, found, seconds = [str(pair.formula) for pair in pairs], [], []
    snip_jax.Library(lines[:50], model).match(pairs[0].X, pairs[0].y)
    began = time.perf_counter()
    library = snip_jax.Library(lines, model)
    encoding = time.perf_counter() - began
    for index, (_, _, X, y) in enumerate(pairs[:asked]):
        began = time.perf_counter()
        matches = library.match(X[:, rng.permutation(X.shape[1])], y)
        seconds.append(time.perf_counter() - began)
        found.append(matches["latent_rank"][index] <= TOP)
    return (
        f"{np.mean(found):.1%} of {asked} in the top {TOP} of {len(lines):,}; {encoding:.2f} s to "
        f"encode them, then {np.median(seconds):.2f} s a table, at most {max(seconds):.2f} s"
    )


def distinct(pairs: Sequence[Pair], most_columns: int) -> list[Pair]:
    """One pair of each shape, among the narrow ones."""

    def key(formula: Formula) -> tuple[int, ...]:
        return (*formula.nodes["op"], *np.unique(formula.nodes["variable"], return_inverse=True)[1])

    narrow = [pair for pair in pairs if pair.X.shape[1] <= most_columns]
    return list({key(pair.formula): pair for pair in reversed(narrow)}.values())[::-1]


def main(
    data: Annotated[Path, typer.Option(help="The folder with srbench/.")] = Path("../shared"),
    model: Annotated[str | None, typer.Option(help="Weights; by default the shipped ones.")] = None,
    asked: Annotated[int, typer.Option(help="Tables to match against the library.")] = 100,
) -> None:
    """Print each measure."""
    network, rng = snip_jax.load(model), np.random.default_rng(2024)
    pairs = [draw_pair(replace(network.data, near_misses=0.0), rng) for _ in range(8 * CANDIDATES)]
    held_out = [hits(network, pairs[i::8]) for i in range(4)]
    print(f"Held-out pairs, from {CANDIDATES}: {np.mean(held_out):.1%} of {4 * CANDIDATES:,}")
    beaten = [beats_near_misses(network, pair, rng) for pair in pairs[: 2 * CANDIDATES]]
    beaten = [each for each in beaten if each is not None]
    print(f"From {NEAR_MISSES} near misses and itself: {np.mean(beaten):.1%} of {len(beaten)}")
    print("Match, held-out pairs:", match(network, distinct(pairs, 5)[:LIBRARY], asked, rng))

    if data.is_dir():
        laws = known_laws(network, data, PUBLIC)
        filled = (laws + known_laws(network, data, ["fresh"]))[:CANDIDATES]
        found = hits(network, filled)[: len(laws)]
        print(f"Public laws, from {len(filled)}: {found.mean():.1%} of {len(laws)}")
        narrow = distinct(laws, 5)
        mixed = [narrow[i] for i in rng.permutation(len(narrow))] + distinct(pairs, 5)
        print("Match, public laws:", match(network, mixed[:LIBRARY], asked, rng))

    latents = network.encode_tables((pair.X, pair.y) for pair in pairs[:16])
    network.decode_latents(latents, 1)
    began = time.process_time()
    network.decode_latents(latents, 256)
    print(f"Sampling: {16 * 256 / (time.process_time() - began):,.0f} formulas a core-second")


if __name__ == "__main__":
    typer.run(main)
