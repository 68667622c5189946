"""The default swarm, on a model whose answers are known."""

from types import SimpleNamespace

import numpy as np
import pytest

from snip_jax.data.config import DataConfig
from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.parser import parse
from snip_jax.search.front import Front
from snip_jax.search.pack import Pack, propose
from snip_jax.search.planning import plan_proposals
from snip_jax.search.problem import Problem
from snip_jax.search.questions import left_over, transformed
from snip_jax.search.targets import TARGETS

X = np.random.default_rng(0).uniform([1, 1, 100], [2, 3, 400], (300, 3))


class Scripted:
    """Knows the widest column by its size, and writes each of its shapes in that column."""

    config, data = SimpleNamespace(latent=1, cosine=True), DataConfig()

    def __init__(self, *texts):
        self.shapes, self.read = [parse(text) for text in texts], []

    def encode_tables(self, tables):
        return np.array([[X.mean(axis=0).argmax()] for X, _ in tables], float)

    def tokens(self, formula):
        self.read.append(formula)
        return 0

    def encode_tokens(self, tokens):
        return np.zeros((len(tokens), 1))

    def decode_latents(self, latents, samples, **options):
        return [[shape.on_columns([int(z[0])]) for shape in self.shapes] for z in latents]


def make(text):
    return Problem(X, evaluate(parse(text), X), np.random.default_rng(0))


def best_proposal(problem, pack, model, leader=None, seed=0):
    rng = np.random.default_rng(seed)
    episode = plan_proposals(problem, Front((problem.mean,)), False, rng)
    leaders = [problem.assess(problem.lift(parse(leader)))] if leader else []
    return propose(pack, model, problem, episode, leaders)[0][0]


@pytest.mark.parametrize("seed", range(3))
def test_the_best_shape_comes_first_in_the_tables_own_columns(seed):
    problem, model = make("5*exp(-x2/150)"), Scripted("x0", "exp(-x0)", "1/(1 + x0)")
    best = best_proposal(problem, Pack(), model, seed=seed)
    np.testing.assert_allclose(problem.predict(best), problem.y)


def test_what_a_leader_leaves_over_completes_it():
    problem, model = make("sin(x0*x1)*exp(-x2/150)"), Scripted("exp(-x0)")
    best = best_proposal(problem, Pack(left_over=2), model, leader="sin(x0*x1)/x2")
    np.testing.assert_allclose(problem.predict(best), problem.y)
    assert len(model.read[0].variables) == 3


@pytest.mark.parametrize("text", ["x0 + sin(x1) + x2/100", "x0*exp(x1)*log(x2)"])
def test_a_question_leads_back_to_y(text):
    problem, rng = make(text), np.random.default_rng(0)
    law = problem.lift(parse(text))
    questions = [left_over(problem, law, rng) for _ in range(8)]
    questions = [*filter(None, questions), *(transformed(problem, t) for t in TARGETS[:5])]
    assert len(questions) > 9
    for question in questions:
        answered = np.column_stack([problem.X, question.y])
        np.testing.assert_allclose(evaluate(question.back(parse("x3")), answered), problem.y)
