"""The default method's swarm: scouts that read the table afresh, and wolves that follow the best.

Each round sends out a few latents. A scout's is that of the table, of a function of y, or of what a
good formula leaves over, on new rows and with the columns in a new order. A wolf's lies between the
table's and that of a good formula.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from snip_jax.formula.operators import Op
from snip_jax.formula.tree import Formula, apply, constant, power, variable
from snip_jax.search.episodes import Episode
from snip_jax.search.length import EXACT, describe
from snip_jax.search.lifting import lift
from snip_jax.search.problem import Candidate, Problem
from snip_jax.search.questions import Question, left_over, transformed
from snip_jax.search.screening import choose_columns
from snip_jax.search.shapes import fit_shapes
from snip_jax.search.targets import PLAIN, draw_target
from snip_jax.search.view import make_view

if TYPE_CHECKING:
    from snip_jax.model.pretrained import Model

_ROWS_SHOWN = 256
# A shape is fitted from one start, and from this many more for each time that it was drawn.
_TRIES = 2
_ATTEMPTS = 6  # to find a question that applies


@dataclass(frozen=True)
class Pack:
    """How many latents of each kind a round has, and how many formulas each is decoded to.

    A scout that has no such question to ask reads the table itself. Unless the pack `roams`, it
    always reads the same rows and order of columns, and so has one latent.
    """

    plain: int = 2
    left_over: int = 1
    transformed: int = 1
    wolves: int = 1
    samples: int = 24
    temperature: float = 1.0
    roams: bool = True


def _choose(leaders: Sequence[Candidate], rng: np.random.Generator) -> Formula:
    """One of a front's formulas, most often an accurate one."""
    return leaders[max(len(leaders) - 1 - int(rng.exponential(len(leaders) / 3)), 0)].formula


def _questions(
    pack: Pack, problem: Problem, leaders: Sequence[Candidate], rng: np.random.Generator
) -> list[Question]:
    whole = transformed(problem, PLAIN)
    questions = [whole] * pack.plain
    for _ in range(pack.left_over):
        rests = (
            left_over(problem, _choose(leaders, rng), rng) for _ in range(_ATTEMPTS) if leaders
        )
        questions.append(next(filter(None, rests), whole))
    for _ in range(pack.transformed):
        targets = (draw_target(problem.y, rng, problem.inputs.rules) for _ in range(_ATTEMPTS))
        question = transformed(problem, next((t for t in targets if t is not PLAIN), PLAIN))
        questions.append(question if np.isfinite(question.y).all() else whole)
    return questions


def _outline(lifted: Formula, places: dict[int, int]) -> Formula:
    """A lifted formula as the symbolic encoder should see it, with column j in `places[j]`."""

    def visit(node: Any, operands: list[Formula]) -> Formula:
        op, free, _, column, value = node.item()
        if op == Op.CONSTANT:
            return constant(value, free)
        if op != Op.FACTOR:
            return apply(Op(op), *operands)
        exponent = round(2 * value) / 2
        if not exponent or column not in places:
            return operands[0]
        return apply(Op.MUL, operands[0], power(variable(places[column]), exponent))

    return lifted.fold(visit)


def propose(
    pack: Pack, model: Model, problem: Problem, episode: Episode, leaders: Sequence[Candidate]
) -> tuple[list[Formula], int]:
    """One round's formulas, lifted, roughly fitted and best first; and how many were tried."""
    rng, signed = episode.rng, problem.inputs.signed
    columns = choose_columns(problem, episode.front, rng)
    columns = rng.permutation(columns) if pack.roams else columns
    standardised = model.data.prior == "paper"
    view = make_view(problem.X[:, columns], problem.y, model.data.max_variables, standardised)
    inputs = view.inputs(problem.X[:, columns])

    questions = _questions(pack, problem, leaders, rng)
    shown = [
        problem.draw_rows(_ROWS_SHOWN, episode.front.best, rng) if pack.roams else slice(None)
        for _ in questions
    ]
    tables = [(inputs[rows], each.y[rows]) for rows, each in zip(shown, questions, strict=True)]
    latents = list(model.encode_tables(tables))
    if leaders and model.config.cosine and not standardised:  # or they are in another space
        places = {column: j for j, column in enumerate(columns[view.columns].tolist())}
        tokens = []
        for _ in range(pack.wolves):
            with suppress(ValueError):  # too long for the encoder
                tokens.append(model.tokens(_outline(_choose(leaders, rng), places)))
        latents += list(latents[0] + model.encode_tokens(tokens))
        questions += questions[:1] * len(tokens)
    decoded = model.decode_latents(
        latents, pack.samples, seed=rng, temperature=pack.temperature, columns=len(view.columns)
    )

    rows = problem.draw_rows(episode.rows, episode.front.best, rng)
    whole = problem.sample(episode.noise, rows)
    drawn: dict[int, tuple[Question, Counter[Formula]]] = {}
    for question, formulas in zip(questions, decoded, strict=True):
        drawn.setdefault(id(question), (question, Counter()))[1].update(formulas)
    scored: list[tuple[float, int, Formula]] = []
    for question, counts in drawn.values():
        sample = whole._replace(y=question.y[rows], weights=whole.weights * question.leverage[rows])
        tries = {view.restore(f).on_columns(columns): 1 + _TRIES * n for f, n in counts.items()}
        for formula, loss in fit_shapes(tries, sample, signed, rng):
            if loss < math.inf:
                formula = lift(question.back(formula), signed)
                cost = episode.manner.price * describe(formula.nodes, signed)[0]
                scored.append((math.log(max(loss, EXACT)) + cost, len(scored), formula))
    return [formula for *_, formula in sorted(scored)], sum(len(n) for _, n in drawn.values())
