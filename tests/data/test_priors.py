from collections import Counter

import numpy as np
import pytest

from snip_jax.data.config import DataConfig
from snip_jax.data.generator import draw_pair
from snip_jax.data.paper_prior import clustered_points, paper_prior, random_function
from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.operators import ARITY, Op
from snip_jax.formula.parser import parse


def test_the_papers_functions_follow_appendix_a():
    rng = np.random.default_rng(0)
    binaries, unaries, kinds = set(), set(), Counter()
    for _ in range(2000):
        formula = random_function(rng, 3)
        ops = formula.nodes["op"]
        unary = ops[ARITY[ops] == 1]
        wrapped = np.flatnonzero((ARITY[ops] == 1) | (ops == Op.VARIABLE))
        assert (ops[wrapped[:, None] - [4, 3, 2, 1]] == [Op.ADD, 0, Op.MUL, 0]).all()
        assert formula.variables == (0, 1, 2)
        assert set(ops[ARITY[ops] == 2]) <= {Op.ADD, Op.SUB, Op.MUL}
        assert (np.abs(formula.constants) >= 0.001).all()
        assert (np.abs(formula.constants) <= 99.9).all()
        binaries.add((ARITY[ops] == 2).sum() - 2 * len(wrapped))
        unaries.add(len(unary))
        kinds.update(unary.tolist())
    assert binaries == set(range(3 - 1, 3 + 4 + 1))
    assert unaries == set(range(5))
    assert len(kinds) == 11
    assert kinds[Op.SQRT] / kinds.total() == pytest.approx(5 / 17.4, abs=0.02)


def test_the_papers_inputs_are_standardised_and_correlated():
    rng = np.random.default_rng(0)
    tables = [clustered_points(rng, 2, 200) for _ in range(200)]
    np.testing.assert_allclose(np.mean(tables, axis=1), 0, atol=1e-12)
    np.testing.assert_allclose(np.std(tables, axis=1), 1)
    correlations = [np.corrcoef(X.T)[0, 1] for X in tables]
    assert abs(np.mean(correlations)) < 0.1 and np.std(correlations) > 0.25
    assert {paper_prior(rng, 10, 20)[1].shape[1] for _ in range(200)} == set(range(1, 11))


@pytest.fixture(scope="module")
def natural():
    rng = np.random.default_rng(0)
    return [draw_pair(DataConfig(), rng) for _ in range(1500)]


def test_natural_tables_are_varied(natural):
    def share(test):
        return np.mean([test(pair) for pair in natural])

    assert {pair.X.shape[1] for pair in natural} == set(range(1, 11))
    assert min(len(pair.y) for pair in natural) == 5
    assert 0.05 < share(lambda p: len(p.formula.variables) < p.X.shape[1]) < 0.25
    assert 0.1 < share(lambda p: (p.X < 0).any()) < 0.4
    assert 0.1 < share(lambda p: (evaluate(p.formula, p.X) != p.y).any()) < 0.2
    grids = share(lambda p: len(p.y) > 100 and len(np.unique(p.X[:, 0])) < 12)
    assert 0.02 < grids < 0.1
    assert len({pair.tokens.tobytes() for pair in natural}) > 1200


def test_natural_formulas_are_canonical(natural):
    vocabulary = DataConfig().vocabulary
    same = [np.array_equal(vocabulary.encode(pair.formula), pair.tokens) for pair in natural]
    assert np.mean(same) > 0.99


def test_printed_formulas_mostly_return_to_their_tokens(natural):
    """The rest differ where SymPy takes a constant out of an exponential."""
    encode = DataConfig().vocabulary.encode
    same = [np.array_equal(encode(parse(str(p.formula))), p.tokens) for p in natural[:200]]
    assert np.mean(same) > 0.9
