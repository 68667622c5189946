import numpy as np

from experiments.benchmark.expressions import read
from experiments.benchmark.problems import Range, sampled
from experiments.decoder_alone import another, outcome
from snip_jax.formula.parser import parse


def problem(text, columns):
    names = [f"x{i}" for i in range(columns)]
    return sampled(text, "test", read(text, names), [Range(1, 3)] * columns, 0)


def test_constants_are_fitted_and_exponents_are_not():
    law = problem("3*x0**2/x1", 2)
    assert outcome([parse("x0"), parse("1.0*x0**2/x1")], law) == (True, True)
    assert outcome([parse("1.0*x0**3/x1"), parse("x0**2/x1")], law) == (False, False)


def test_the_control_is_another_table_of_the_same_width():
    problems = [problem("x0", columns) for columns in (1, 2, 1, 4)]
    rng = np.random.default_rng(0)
    assert [another(problems, index, rng) for index in (0, 2, 3)] == [2, 0, 1]
